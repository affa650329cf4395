"""A real judge server, a toy model that needs no download, and a scripted upstream."""

import contextlib
import json
import random
import subprocess
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from support.command import SCRIMP, clean_environment

TOPICS = [("billing", "invoice", "refund"), ("weather", "rain", "sunny"), ("music", "song", "play")]
FILLER = ["[UNK]", "the", "a", "is", "it", "my", "please", "will", "today", "and", "about"]
WIDTH = 8
TOPIC = {"type": "choice", "instructions": "Topic?", "criteria": {topic[0]: None for topic in TOPICS}}


def write_toy_model(folder):
    """A BERT with no layers, in which the words of one topic share a vector."""
    words = FILLER + [word for topic in TOPICS for word in topic]
    axes = [3] * len(FILLER) + [number for number, topic in enumerate(TOPICS) for _ in topic]
    tensors = {
        "word_embeddings.weight": np.eye(WIDTH)[axes],
        "position_embeddings.weight": np.zeros((512, WIDTH)),
        "token_type_embeddings.weight": np.zeros((2, WIDTH)),
        "LayerNorm.weight": np.array([1, 1, 1, 0.3, 1, 1, 1, 1]),
        "LayerNorm.bias": np.array([0.378, 0.378, 0.378, 0.114, 0.378, 0.378, 0.378, 0.378]),
    }
    header, data = {}, b""
    for name, values in tensors.items():
        raw = values.astype("<f4").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[f"embeddings.{name}"] = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    (folder / "config.json").write_text('{"model_type": "bert"}')
    vocabulary = {word: number for number, word in enumerate(words)}
    model = {"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {"version": "1.0", "added_tokens": [], "model": model}
    tokenizer |= {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


class Server:
    def __init__(self, process, home):
        self.process, self.home = process, home
        self.url = next(line.split()[-1] for line in process.stderr if "listening on" in line)

    @property
    def owner(self):
        return {"Authorization": f"Bearer {(self.home / 'judge/token').read_text()}"}

    def decisions(self, query=""):
        return self.call(f"/v1/decisions{query}", headers=self.owner)

    def call(self, path, body=None, headers=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers or {})
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return reply.status, json.load(reply)
        except urllib.error.HTTPError as error:
            with error:
                return error.code, json.load(error)

    def ask(self, state, question):
        status, reply = self.call("/v1/systemone", {"state": state, "questions": {"q": question}})
        assert status == 200, reply
        return reply["answers"]["q"]

    def settled(self):
        while not ((info := self.call("/info")[1])["loaded"] or info["startup_error"]):
            time.sleep(0.05)
        return info


@contextlib.contextmanager
def judge_server(home, *flags, **environment):
    command = [*SCRIMP, "judge", "serve", "--port", "0", "--home", str(home), *flags]
    with subprocess.Popen(
        command, env=clean_environment(**environment), stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Server(process, home)
        finally:
            process.terminate()


@contextlib.contextmanager
def scripted_upstream(respond):
    """`respond(path, body)` gives a status, a body and optionally headers. Requests are kept in `.seen`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            server.seen.append((self.path, self.headers, body))
            status, reply, *headers = respond(self.path, body)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

        do_GET = do_HEAD = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def rows_for(question=TOPIC, label=lambda topic: TOPICS[(topic + 1) % 3][0], count=90, seed=0):
    """By default each topic goes to the next one's label, which zero-shot cannot know."""
    draw = random.Random(seed)
    states = (" ".join([draw.choice(TOPICS[n % 3]), *draw.choices(FILLER[1:], k=5)]) for n in range(count))
    return [{"state": state, "question": question, "label": label(n % 3)} for n, state in enumerate(states)]
