"""The models of each tier, and a scripted judge that chooses among them."""

import json
import re
import threading
import time
from collections import deque
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scrimp.store.store import Store

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
TIERS = ("fast", "balanced", "strong")


class ScriptedJudge:
    """Sure of the tier that the prompt names in braces, and unsure otherwise."""

    def __init__(self, listener=None):
        self.asked = []  # (headers, body)
        self.faults = deque()  # each is used once: a status, seconds to wait, or a body
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _JudgeHandler, bind_and_activate=not listener)
        if listener:
            self._server.socket.close()
            self._server.socket = listener
        self._server.judge = self
        self.url = f"http://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _JudgeHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        judge, body = self.server.judge, json.loads(self.rfile.read(int(self.headers["content-length"])))
        judge.asked.append((self.headers, body))
        fault = judge.faults.popleft() if judge.faults else None
        named = re.search(r"\{(\w+)\}", str(body["state"]))
        shares = {tier: 0.9 if tier == named[1] else 0.05 for tier in TIERS} if named else None
        shares = shares or dict(zip(TIERS, (0.4, 0.3, 0.3), strict=True))
        answer = {"type": "choice", "choice": max(shares, key=shares.get), "probabilities": shares}
        reply = json.dumps({"model": "scripted", "answers": {"tier": answer}}).encode()
        time.sleep(fault if isinstance(fault, float) else 0)
        with suppress(ConnectionError):
            self.send_response(fault if isinstance(fault, int) else 200)
            self.end_headers()
            self.wfile.write(fault if isinstance(fault, bytes) else reply)


def route_decisions(home):
    with closing(Store(home)) as store:
        return store.decisions.since("local", 0, "route")
