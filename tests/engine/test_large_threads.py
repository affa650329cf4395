"""Large threads that take turns stay parsed and indexed, but not without limit."""

import json
import time

import pytest

from scrimp.engine.request import Inbound
from scrimp.providers.registry import DIALECTS


@pytest.mark.parametrize(("threads", "stays"), [(2, True), (4, False)])
def test_threads_of_five_megabytes_in_turns(engine_for, threads, stays):
    direct = engine_for("none")

    def remembered(name, size=5_000_000):
        messages = [{"role": "user", "content": name, "unknown": "x" * size}]
        body = json.dumps({"model": "gpt-5", "messages": messages}).encode()
        inbound = Inbound(
            dialect=DIALECTS["chat"], path="/v1/chat/completions", body=body, run=direct.run, at=time.time()
        )
        edited = direct.engine.prepare(inbound).edited
        return edited.request.conversation.messages[0], edited.thread.history

    first, *_ = [remembered(f"Task {number}.") for number in range(threads)]
    remembered("A small side job.", 100)
    assert [now is before for now, before in zip(remembered("Task 0."), first, strict=True)] == [stays] * 2
