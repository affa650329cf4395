"""A real judge server for the benchmarks, and the labelled rows that they ask it about."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Server:
    connection: HTTPConnection

    def call(self, path: str, body: Json | list[Json] | None = None) -> Json:
        self.connection.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None)
        response = self.connection.getresponse()
        reply: Json = json.load(response)
        if response.status != 200:
            sys.exit(f"{path} answered {response.status}: {reply}")
        return reply

    def ask(self, state: str, *questions: Json) -> list[Json]:
        reply = self.call("/v1/systemone", {"state": state, "questions": dict(enumerate(questions))})
        return list(reply["answers"].values())


@contextlib.contextmanager
def judge_server(*flags: str) -> Iterator[Server]:
    """In an empty home, so that no trained head of the user's answers. Yields once the models are loaded."""
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "scrimp", "judge", "serve", "--port", "0", "--home", home, *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                address = next(line for line in process.stderr or () if "listening on" in line)
                server = Server(HTTPConnection(address.strip().rpartition("/")[2]))
                while not (info := server.call("/info"))["loaded"]:
                    if info["startup_error"]:
                        sys.exit(info["startup_error"])
                    time.sleep(0.02)
                yield server
            finally:
                process.terminate()


def general_rows(data: Path) -> list[Json]:
    return [json.loads(line) for line in (data / "labelled" / "general.jsonl").read_bytes().splitlines()]


def wire_label(row: Json) -> str:
    """A row's label as the key that it has among an answer's probabilities."""
    return row["label"] if isinstance(row["label"], str) else json.dumps(row["label"])
