"""A real proxy, a scripted judge, and a client that keeps a conversation as an agent does."""

import json
import re
import subprocess
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import deque
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scrimp.store.store import Store
from support.command import SCRIMP, clean_environment

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
TOOLS = [{"name": "Bash", "description": "Run a command.", "input_schema": {"type": "object"}}]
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


class Proxy:
    def __init__(self, home, upstream, *options, env=None):
        self.home, self._env = home, clean_environment(**{"TYPESAFE_API_KEY": "", **(env or {})})
        self._command = [*SCRIMP, "up", "--port", "0", "--home", home, "--upstream", upstream, *options]

    def __enter__(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.PIPE, text=True, env=self._env)
        self.url = re.search(r"http://[\d.:]+", self.process.stderr.readline())[0]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.log = self.process.communicate(timeout=30)[1]

    def restart(self):
        self.__exit__()
        self.__enter__()

    def post(self, path, body, headers=None):
        headers = {"content-type": "application/json", **(headers or {})}
        request = urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            with error:
                return {"status": error.code}

    @property
    def decisions(self):
        return route_decisions(self.home)


def route_decisions(home):
    with closing(Store(home)) as store:
        return store.decisions.since("local", 0, "route")


class Chat:
    """Speaks as Claude Code does. Each method returns the model that answered."""

    def __init__(self, proxy, model=OPUS, headers=None, prefix="", **parameters):
        self.proxy, self.model, self.prefix, self.messages = proxy, model, prefix, []
        self.parameters = {
            "max_tokens": 128_000,
            "thinking": {"type": "adaptive"},
            "tools": TOOLS,
            **parameters,
        }
        self.headers = {"user-agent": "claude-cli/2", "x-claude-code-session-id": str(uuid.uuid4())}
        self.headers |= headers or {}

    def say(self, *texts):
        return self._add([{"type": "text", "text": text} for text in texts])

    def report(self, output="ok", is_error=False):
        """The result of the call that the model has just made."""
        call = self.messages[-1]["content"][-1]["id"]
        return self._add(
            [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": is_error}]
        )

    def request(self):
        mark = {"cache_control": {"type": "ephemeral"}}
        return {"model": self.model, **mark, **self.parameters, "messages": self.messages}

    def send(self):
        reply = self.proxy.post(self.prefix + "/v1/messages", self.request(), self.headers)
        self.messages.append({"role": "assistant", "content": reply["content"]})
        return reply["model"]

    def _add(self, content):
        self.messages.append({"role": "user", "content": content})
        return self.send()
