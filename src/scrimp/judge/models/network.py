"""A tokenizer and a transformer: text in, the network's first output back."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from tokenizers import Tokenizer, Truncation, set_max_threads

from scrimp.judge.models.bert import Bert, Config, Floats, Ids
from scrimp.judge.models.files import Progress, find_model

MAX_TOKENS = 256
# More than can fill those tokens, so that a huge state is not tokenized only to be cut.
MAX_CHARACTERS = 16 * MAX_TOKENS


class Network:
    def __init__(self, name: str, progress: Progress = lambda _: None) -> None:
        files = find_model(name, progress)
        progress("loading")
        self.name = name
        self.config = msgspec.json.decode(files.config.read_text(encoding="utf-8-sig"), type=Config)
        set_max_threads(1)
        tokenizer = Tokenizer.from_file(files.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        onnx = files.weights.suffix == ".onnx"
        self._run = _onnx(files.weights) if onnx else Bert(files.weights, self.config)

    def run(self, *texts: str) -> Floats:
        """One text or a pair. Never a batch: int8 scales are shared across one, so answers would mingle."""
        cut = [text[:MAX_CHARACTERS] for text in texts]
        # What looks like "[SEP]" in a user's text stays text.
        encoding = self._tokenizer.encode(cut if len(cut) > 1 else cut[0], encode_special_tokens=True)
        return self._run(np.array(encoding.ids, np.int64), np.array(encoding.type_ids, np.int64))

    def pieces(self, word: str) -> int:
        return len(self._tokenizer.encode(word, add_special_tokens=False))


def _onnx(weights: Path) -> Callable[[Ids, Ids], Floats]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # texts are short: running several at once beats splitting one
    options.enable_cpu_mem_arena = False  # an arena would keep the longest text's memory for good
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    wanted = [entry.name for entry in session.get_inputs()]

    def run(ids: Ids, segments: Ids) -> Floats:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": segments}
        output: Floats = session.run(None, {name: inputs[name][None] for name in wanted})[0][0]
        return output

    return run
