"""Small transcripts and ledgers, and the commands that read them."""

import json
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from subprocess import CompletedProcess

from click.testing import CliRunner

from scrimp.cli.app import main
from scrimp.core.exchanges import Exchange, Metering, RequestKind
from scrimp.core.usage import Usage
from scrimp.store import open_store
from support.command import scrimp

NOON = datetime(2026, 12, 1, 12, tzinfo=UTC).timestamp()
OPUS = "claude-opus-5-6"  # $4 input, $0.20 read, $5 and $8 write, $20 output
_ids = count()


def iso(seconds=0):
    return datetime.fromtimestamp(NOON + seconds, UTC).isoformat()


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def claude_user(content, **row):
    message = {"role": "user", "content": content}
    return {"type": "user", "sessionId": "s", "cwd": "/home/someone/shop", "message": message, **row}


def claude_reply(name, content=(), seconds=0, model=OPUS, **usage):
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    message = {"id": name, "role": "assistant", "model": model, "content": content, "usage": usage}
    return {"type": "assistant", "sessionId": "s", "timestamp": iso(seconds), "message": message}


def codex_row(kind, seconds=0, **payload):
    return {"timestamp": iso(seconds), "type": kind, "payload": payload}


def codex_opening(name, turn, **meta):
    return [
        codex_row("session_meta", id=name, cwd="/home/someone/shop", **meta),
        codex_row("turn_context", model="gpt-6.3-astra", turn_id=turn),
    ]


def codex_count(last, total, seconds=0):
    """Each of `last` and `total` is the input, the cached part of it, and the output."""
    names = ("input_tokens", "cached_input_tokens", "output_tokens")
    last, total = (dict(zip(names, counts, strict=True)) for counts in (last, total))
    info = {"last_token_usage": last, "total_token_usage": total}
    return codex_row("event_msg", seconds, type="token_count", info=info)


def exchange(**fields):
    usual = {
        "id": f"request{next(_ids)}",
        "at": NOON,
        "agent": "claude",
        "dialect": "anthropic",
        "model": OPUS,
        "kind": RequestKind.CONTINUATION,
        "metering": Metering.COMPLETE,
        "usage": Usage(50_000, 1_000_000, 40_000, 0, 20_000),
        "cost_usd": 1.0,
    }
    return Exchange(**usual | fields)


def record(home, *exchanges):
    with closing(open_store(home)) as store:
        store.ledger.add(("local", one) for one in exchanges)


def run(*arguments, stdin="", env=None):
    """In this process, which is far quicker, unless it needs an environment of its own."""
    if env:
        return scrimp(*arguments, stdin=stdin, env=env)
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    return CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def printed(*arguments, **how):
    done = run(*arguments, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_json(*arguments, **how):
    return json.loads(printed(*arguments, "--json", **how))


def refusal(*arguments):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def counts(report):
    """Requests, then tokens: uncached, read, written, output."""
    return tuple(value for name, value in report["totals"].items() if name != "cost_usd")
