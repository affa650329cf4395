import pytest
from support.provider import Call
from support.talk import Talk, tool

SMALL = "is it pushed?"
LARGE = "Implement the plan: refactor the storage layer, migrate the tests, and then review every caller."
BETA = "mid-conversation-output-config-2026-07-01"


@pytest.fixture
def door(open_door):
    return open_door(effort={"confidence": 0.6})


def talk(door, apply="effort", chosen_effort=False, **fields):
    return Talk(door, {"tools": [tool("bash")], **fields}, apply=apply, chosen_effort=chosen_effort)


def setting(level, content=()):
    return {"role": "system", "content": list(content), "output_config": {"effort": level}}


def outline(request):
    return [one.get("output_config", {}).get("effort", one["role"]) for one in request.body["messages"]]


def test_it_only_advises_until_applied(door):
    thread = talk(door, apply="")
    thread.say(SMALL)
    thread.say(LARGE)
    assert door.was_untouched
    assert door.decisions("effort") == [
        ("medium to low", "observed", "pays"),
        ("leave", "declined", "unsure"),
    ]


def test_a_small_turn_is_lowered_by_appending_and_the_next_is_put_back(door):
    thread = talk(door, output_config={"effort": "medium"})
    door.provider.queue.append(Call("bash", {}))
    assert outline(thread.say(SMALL)) == ["user", "low"]
    assert outline(thread.answer("ok")) == ["user", "low", "assistant", "user"]
    last = thread.say(LARGE)
    assert outline(last) == ["user", "low", "assistant", "user", "assistant", "user", "medium"]
    assert last.body["output_config"] == {"effort": "medium"}
    assert all(request.headers["anthropic-beta"] == BETA for request in door.provider.requests)
    assert len(door.decisions("effort")) == 2, "one for each turn, none for a step"


def test_it_is_put_back_after_a_restart_with_nothing_applied(door):
    thread = talk(door)
    thread.say(SMALL)
    door.restart()
    thread.run["apply"] = ""
    assert outline(thread.say("what about this one?"))[-1] == "medium"
    later = thread.say("and why is that?")
    assert outline(later) == ["user", "low", "assistant", "user", "medium", "assistant", "user"]
    assert later.headers["anthropic-beta"] == BETA
    assert door.decisions("effort")[1] == ("back to medium", "applied", "owed")


def test_words_that_interrupt_a_lowered_turn_put_it_back(door):
    thread = talk(door)
    door.provider.queue.append(Call("bash", {}))
    thread.say(SMALL)
    result = {"type": "tool_result", "tool_use_id": door.sent.call_id, "content": "stopped"}
    assert outline(thread.say([result, {"type": "text", "text": LARGE}]))[-1] == "medium"


def test_ours_follows_the_clients_own_statement_of_the_default(door):
    thread = talk(door)
    environment = setting("medium", [{"type": "text", "text": "The environment."}])
    assert outline(thread.say(SMALL, environment)) == ["user", "medium", "low"]
    assert outline(thread.say(LARGE))[-2:] == ["user", "medium"]


@pytest.mark.parametrize(
    ("words", "how"),
    [
        (SMALL, {"chosen_effort": True}),
        (SMALL, {"output_config": {"effort": "high"}}),
        (f"think hard: {SMALL}", {}),
    ],
)
def test_the_users_own_setting_wins(door, words, how):
    talk(door, **how).say(words)
    assert door.was_untouched
    assert door.decisions("effort") == [("leave", "declined", "user_chose")]


def test_a_change_that_the_client_appends_needs_nothing_from_us(door):
    thread = talk(door)
    thread.say(SMALL)
    assert outline(thread.say("why?", setting("high"))) == ["user", "low", "assistant", "user", "high"]


def test_a_change_at_the_top_is_not_hidden_by_our_earlier_updates(door):
    thread = talk(door)
    thread.say(SMALL)
    thread.say(LARGE)
    thread.fields["output_config"] = {"effort": "max"}
    assert outline(thread.say("why?"))[-1] == "max"


def test_a_model_that_cannot_take_an_update_gets_none(door):
    talk(door, model="claude-opus-4-8").say(SMALL)
    assert door.was_untouched
    assert door.decisions("effort") == [("leave", "declined", "unsupported")]
    thread = talk(door, thinking={"type": "disabled"})
    thread.say(f"so, {SMALL}")
    assert not door.was_untouched
    thread.fields["model"] = "claude-opus-4-8"
    thread.say(LARGE)
    assert door.was_untouched


def test_a_turn_that_might_grow_is_not_worth_it_in_a_long_prompt(door):
    talk(door, system="Keep to the rules. " * 100_000).say(SMALL)
    assert door.was_untouched
    assert door.decisions("effort") == [("leave", "declined", "does_not_pay")]


def test_responses_get_an_update_only_while_the_history_stays_in_sight(door):
    request = {"model": "gpt-6.3-astra", "store": False, "input": [{"role": "user", "content": SMALL}]}
    answer = door.post(request, "responses", "effort")
    request["input"] += [*answer["output"], {"role": "user", "content": LARGE}]
    door.post(request, "responses", "effort")
    items = door.sent.body["input"]
    assert items[0] == {"type": "configuration_update", "reasoning": {"effort": "low"}}
    assert items[-2] == {"type": "configuration_update", "reasoning": {"effort": "medium"}}
    assert "anthropic-beta" not in door.sent.headers
    kept = {"model": "gpt-6.3-astra", "input": [{"role": "user", "content": f"so, {SMALL}"}]}
    door.post(kept, "responses", "effort")
    assert door.was_untouched
