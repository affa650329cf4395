"""A client that keeps its own history, and talks to the stand-in through a real engine and store."""

import json
import time
import urllib.request
from contextlib import closing

import msgspec

from scrimp.build import build_engine
from scrimp.core.features import parse_features
from scrimp.core.runs import LOCAL_USER, Run
from scrimp.core.settings import Settings
from scrimp.engine.request import Inbound
from scrimp.providers.dialect import Reply
from scrimp.providers.registry import DIALECTS

PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/gemini-4-neon:generateContent",
}
_DIALECTS = DIALECTS


class Door:
    """What the proxy does, less the streaming."""

    def __init__(self, home, provider, **settings):
        self.home, self.provider = home, provider
        self.settings = msgspec.convert(settings, Settings)
        self.engine = build_engine(home, self.settings)

    def restart(self):
        self.close()
        self.engine = build_engine(self.home, self.settings)

    def close(self):
        self.engine.close()

    def post(self, request, dialect="anthropic", apply="", **run):
        self.body, path = json.dumps(request, indent=1).encode(), PATHS[dialect]
        run = Run(apply=parse_features(apply.split(",")), **run)
        inbound = Inbound(dialect=_DIALECTS[dialect], path=path, body=self.body, run=run, at=time.time())
        prepared = self.engine.prepare(inbound)
        assert prepared.exchange.fault is None
        headers = {"content-type": "application/json", **prepared.outbound.headers}
        sent = urllib.request.Request(self.provider.url + path, prepared.outbound.body, headers)
        with closing(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent)) as response:
            answer, reply = json.load(response), Reply()
        inbound.dialect.read_event(reply, answer)
        self.exchange = self.engine.finish(prepared, 200, reply)
        return answer

    @property
    def sent(self):
        return self.provider.requests[-1]

    @property
    def was_untouched(self):
        return self.sent.raw == self.body and "anthropic-beta" not in self.sent.headers

    def decisions(self, kind):
        """Each as its choice, outcome and reason."""
        rows = self.engine.store.decisions.since(LOCAL_USER, 0, kind)
        return [(row["choice"], row["outcome"], row["reason"]) for row in rows]


class Talk:
    """One thread with Anthropic's API. Its thinking is bound, so the stand-in refuses any changed prefix."""

    def __init__(self, door, fields=None, **run):
        self.door, self.run, self.messages = door, run, []
        self.fields = {"model": "claude-opus-5-6", "thinking": {"type": "adaptive"}, **(fields or {})}

    def say(self, words, *after):
        self.messages += [{"role": "user", "content": words}, *after]
        return self.send()

    def answer(self, result, **more):
        call = self.messages[-1]["content"][-1]
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": result, **more}
        return self.say([block])

    def send(self):
        answer = self.door.post({**self.fields, "messages": self.messages}, **self.run)
        self.messages.append({"role": "assistant", "content": answer["content"]})
        return self.door.sent


def tool(name, description="", size=60):
    options = {f"option_{n}": {"type": "string", "description": "One setting."} for n in range(size // 6)}
    return {
        "name": name,
        "description": description,
        "input_schema": {"type": "object", "properties": options},
    }


def many_tools():
    return [
        *(tool(name) for name in ("bash", "read", "edit")),
        tool("tracker_create_ticket", "Open a ticket in the tracker."),
        tool("tracker_close_ticket", "Close a ticket in the tracker."),
        tool("browser_take_screenshot", "Take a screenshot of the page."),
        tool("browser_click", "Click on the page."),
        *(tool(f"cloud_service{n}", "Manage a service in the cloud.") for n in range(30)),
    ]


def write_project(folder):
    files = {
        "billing/refunds.py": "def prorate_refund(invoice, days):\n    return invoice.total * days / 30\n",
        "billing/invoices.py": "class Invoice:\n    total = 0\n",
        "web/routes.py": "def login(user):\n    return user.token\n",
        "web/sessions.py": "def expire_session(session):\n    session.clear()\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


REFUND_TASK = "prorate_refund returns the wrong invoice total for 31 days"
