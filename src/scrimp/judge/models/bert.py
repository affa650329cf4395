"""BERT and RoBERTa in numpy, for a model published without an ONNX file: the alternative is torch."""

import json
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from scrimp.core.errors import ScrimpError

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]


class BertConfig(msgspec.Struct, frozen=True):
    """The fields of a model's config.json that are used here."""

    model_type: str = ""
    hidden_act: str = "gelu"
    num_hidden_layers: int = 0
    num_attention_heads: int = 1
    layer_norm_eps: float = 1e-12
    id2label: dict[int, str] = {}


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


class Bert:
    """The forward pass, over weights in a safetensors file."""

    def __init__(self, weights: Path, config: BertConfig) -> None:
        if config.model_type not in ("bert", "roberta") or config.hidden_act != "gelu":
            raise ScrimpError(f"a {config.model_type} model needs an ONNX file; export one into a folder")
        self._config = config
        self._tensors = _map_tensors(weights, prefix=f"{config.model_type}.")

    def __call__(self, ids: Ids, segments: Ids) -> Floats:
        """A RoBERTa classifier's logits, or else one vector a token."""
        states = self._embed(ids, segments)
        for number in range(self._config.num_hidden_layers):
            states = self._layer(states, f"encoder.layer.{number}")
        if "classifier.out_proj.weight" in self._tensors:
            return self._dense(np.tanh(self._dense(states[0], "classifier.dense")), "classifier.out_proj")
        return states

    def _embed(self, ids: Ids, segments: Ids) -> Floats:
        roberta = self._config.model_type == "roberta"  # counts positions from 2, and has one segment
        rows = {
            "word": ids,
            "position": np.arange(len(ids)) + 2 * roberta,
            "token_type": segments * (not roberta),
        }
        parts = [self._tensors[f"embeddings.{table}_embeddings.weight"][row] for table, row in rows.items()]
        return self._norm(np.sum(parts, axis=0), "embeddings.LayerNorm")

    def _layer(self, states: Floats, name: str) -> Floats:
        attended = self._dense(
            self._attend(states, f"{name}.attention.self"), f"{name}.attention.output.dense"
        )
        states = self._norm(states + attended, f"{name}.attention.output.LayerNorm")
        wide = self._dense(states, f"{name}.intermediate.dense")
        gelu = 0.5 * wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))
        return self._norm(states + self._dense(gelu, f"{name}.output.dense"), f"{name}.output.LayerNorm")

    def _attend(self, states: Floats, name: str) -> Floats:
        by_head = (len(states), self._config.num_attention_heads, -1)
        query, key, value = (
            self._dense(states, f"{name}.{part}").reshape(by_head).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5)
        return (attention @ value).swapaxes(0, 1).reshape(states.shape)

    def _dense(self, states: Floats, name: str) -> Floats:
        return (self._tensors[f"{name}.weight"] @ states.T).T + self._tensors[f"{name}.bias"]

    def _norm(self, states: Floats, name: str) -> Floats:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._config.layer_norm_eps)
        standard: Floats = (states - states.mean(axis=-1, keepdims=True)) / spread
        return standard * self._tensors[f"{name}.weight"] + self._tensors[f"{name}.bias"]


def _map_tensors(path: Path, prefix: str) -> dict[str, Floats]:
    """Map a safetensors file, so that the rows of a large vocabulary are read only when used."""
    raw = np.asarray(np.memmap(path, dtype=np.uint8, mode="r"))
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(raw[8:start].tobytes()).items():
        if dtype := {"F32": "<f4", "F16": "<f2"}.get(entry.get("dtype")):
            first, last = entry["data_offsets"]
            values = raw[start + first : start + last].view(dtype).reshape(entry["shape"])
            tensors[name.removeprefix(prefix)] = np.require(values, np.float32, "A")
    return tensors
