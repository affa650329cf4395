"""The stand-in provider and the proxy under test, each on a free loopback port."""

import http.client
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from referee.blocks import Json, events_of
from referee.provider import RefusalError

CLAUDE_CODE_HEADERS = {
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "user-agent": "claude-cli/2.1.358 (external, cli)",
}
API_KEY = {"x-api-key": "sk-ant-dummy"}
MESSAGES_PATH = "/v1/messages?beta=true"
_START_SECONDS = 90
_WAKE_SECONDS = 0.005


def scrimp_up(apply: str, recovery: str = "shell") -> str:
    """Return the command with which `Proxy` runs this Python's scrimp."""
    up = shlex.join([sys.executable, "-m", "scrimp", "up", "--apply", apply, "--recovery", recovery])
    return up + " --port {port} --upstream {upstream} --home {home}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def post(port: int, body: bytes, headers: Mapping[str, str]) -> tuple[int, bytes]:
    """Send a request to the proxy on `port`, and return the reply's status and body."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST", MESSAGES_PATH, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


class Upstream(ThreadingHTTPServer):
    """Serves what `answer` returns for a request and its headers, one request at a time."""

    answer: Callable[[Json, Mapping[str, str]], Json]

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.busy = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Upstream

    def handle(self) -> None:
        with suppress(ConnectionError):  # a proxy that is killed drops its connections
            super().handle()

    def do_POST(self) -> None:
        with self.server.busy:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            try:
                message = self.server.answer(request, self.headers)
            except RefusalError as refusal:
                error = {"type": "invalid_request_error", "message": str(refusal)}
                self._send(400, "application/json", json.dumps({"type": "error", "error": error}).encode())
                return
            if request.get("stream"):
                self._send(200, "text/event-stream", b"".join(events_of(message)))
            else:
                self._send(200, "application/json", json.dumps(message).encode())

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Proxy:
    """Runs a command with {port}, {upstream} and {home} in it, as a process group of its own."""

    def __init__(
        self,
        command: str,
        upstream: Upstream,
        folder: Path,
        *,
        moves_clock: bool = False,
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        self.port = free_port()
        places = {"port": self.port, "upstream": upstream.url, "home": folder / "state"}
        self._words = [word.format(**places) for word in shlex.split(command)]
        self._log, self._clock = folder / "proxy.log", folder / "clock"
        self._environment = {**environment, **(_faked_clock(self._clock) if moves_clock else {})}
        self._seconds_ahead = 0.0

    def __enter__(self) -> Self:
        self.skip(0)
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()

    def post(self, body: bytes, headers: Mapping[str, str]) -> tuple[int, bytes]:
        return post(self.port, body, headers)

    def crash_and_restart(self) -> None:
        self._kill()
        self._start()

    def skip(self, seconds: float) -> None:
        """Move the proxy's clocks forward."""
        self._seconds_ahead += seconds
        draft = self._clock.with_suffix(".new")
        draft.write_text(f"+{self._seconds_ahead:.0f}\n")
        draft.replace(self._clock)

    def wake(self) -> None:
        """Let the proxy's event loop see the new time, and run what has fallen due."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET", "/health")
            connection.getresponse().read()
        time.sleep(_WAKE_SECONDS)

    def _start(self) -> None:
        with self._log.open("ab") as log:
            try:
                self._process = subprocess.Popen(
                    self._words, env=self._environment, stdout=log, stderr=log, start_new_session=True
                )
            except OSError as error:
                raise SystemExit(f"the proxy did not start: {error}") from error
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)
        self._kill()
        raise SystemExit(f"the proxy did not start:\n{self._log.read_text()[-2000:]}")

    def _kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def _faked_clock(file: Path) -> dict[str, str]:
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        raise SystemExit("replaying pauses needs Debian's libfaketime package")
    return {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(file), "FAKETIME_NO_CACHE": "1"}
