"""Threads with Anthropic's API that a test scripts message by message, and things to put in them.

Where only the tools' results matter, `support.clients` is simpler, and speaks every dialect.
"""

import uuid

from support.routing import OPUS

TOOLS = [{"name": "Bash", "description": "Run a command.", "input_schema": {"type": "object"}}]


class Thread:
    """A history whose thinking is bound, so the stand-in refuses any changed prefix."""

    def __init__(self, fields):
        self.messages, self.fields = [], {"model": OPUS, "thinking": {"type": "adaptive"}, **fields}

    def add(self, content, *after):
        self.messages += [{"role": "user", "content": content}, *after]
        return self.send()

    def answer(self, result, **more):
        """Send the result of the call that the model has just made."""
        call = self.messages[-1]["content"][-1]
        return self.add([{"type": "tool_result", "tool_use_id": call["id"], "content": result, **more}])

    def request(self):
        return {**self.fields, "messages": self.messages}

    def keep(self, reply):
        self.messages.append({"role": "assistant", "content": reply["content"]})


class Talk(Thread):
    """Goes through a `Direct`. Each step returns the request as the provider saw it."""

    say = Thread.add

    def __init__(self, engine, fields=None, **run):
        super().__init__(fields or {})
        self.engine, self.run = engine, run

    def send(self):
        self.keep(self.engine.ask(self.request(), **self.run))
        return self.engine.arrived


class ClaudeCode(Thread):
    """Goes through a `Proxy`, with Claude Code's headers. Each step returns the model that answered."""

    def __init__(self, proxy, model=OPUS, headers=None, prefix="", **fields):
        usual = {"cache_control": {"type": "ephemeral"}, "max_tokens": 128_000, "tools": TOOLS}
        super().__init__({"model": model, **usual, **fields})
        self.proxy, self.prefix = proxy, prefix
        self.headers = {"user-agent": "claude-cli/2", "x-claude-code-session-id": str(uuid.uuid4())}
        self.headers |= headers or {}

    def say(self, *texts):
        return self.add([{"type": "text", "text": text} for text in texts])

    def report(self, output="ok", is_error=False):
        return self.answer(output, is_error=is_error)

    def send(self):
        reply = self.proxy.post(self.prefix + "/v1/messages", self.request(), self.headers).json
        self.keep(reply)
        return reply["model"]


def tool_round(call_id, name, arguments, result):
    return [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
    ]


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
