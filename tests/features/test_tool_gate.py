import json
from dataclasses import replace

import pytest
from support.command import scrimp
from support.provider import Call
from support.provider.tool_search import ToolSearch, deferred_names, if_loaded, schemas_billed
from support.talk import Talk, many_tools, tool

from scrimp.core.questions import NO, YES, Answer, Basis
from scrimp.features.relevance import Judged, Rules

LOADER = tool("scrimp_load_tools", size=6)
MARK = {"cache_control": {"type": "ephemeral"}}
TASK = "Fix the failing test."


@pytest.fixture
def direct(engine_for):
    direct = engine_for()
    direct.search = ToolSearch(direct.provider)
    return direct


def talk(direct, agent="omp", tools=None, apply="tool_gate", **fields):
    tools = tools or many_tools() + [LOADER] * (agent == "opencode")
    return Talk(direct, {"tools": tools, **fields}, agent=agent, apply=apply)


def names(request):
    return [one["name"] for one in request.body["tools"]]


def test_unlikely_tools_are_deferred_and_a_search_brings_one_back(direct):
    thread = talk(direct)
    direct.provider.queue.append(direct.search.then("close ticket", Call("tracker_close_ticket", {})))
    first = thread.say(TASK)
    assert set(names(first)) - set(deferred_names(first)) == {"tool_search_tool_bm25", "bash", "read", "edit"}
    assert "tracker_close_ticket" in first.blocks[-1].text, "the model is told what it can find"
    assert schemas_billed(first) < 0.15 * len(json.dumps(many_tools()))
    assert direct.exchange.saved_usd["tool_gate"] > 0
    thread.answer("closed")
    assert direct.exchange.recoveries == 1
    assert direct.exchange.recovery_usd > 0


def test_only_our_own_bytes_are_added(direct):
    sent = talk(direct).say(TASK).raw
    note = b"," + json.dumps(direct.arrived.body["messages"][-1], separators=(",", ":")).encode()
    search = b'{"type":"tool_search_tool_bm25_20251119","name":"tool_search_tool_bm25"},'
    assert sent.replace(b'"defer_loading":true,', b"").replace(note, b"").replace(search, b"") == direct.body


def test_deferrals_hold_after_a_restart_a_pause_and_with_nothing_applied(direct):
    thread = talk(direct)
    first = thread.say(TASK)
    direct.restart()
    thread.run["apply"] = ""
    second = thread.say("Now take a screenshot with browser_take_screenshot.")
    (direct.home / "paused").touch()
    third = thread.say("Thanks.")
    for later in (second, third):
        assert later.body["tools"] == first.body["tools"]
        assert later.headers["anthropic-beta"] == first.headers["anthropic-beta"]
    assert len(direct.choices("tool_gate")) == 1


def test_observing_changes_nothing_and_books_the_saving_forgone(direct):
    talk(direct, "opencode", many_tools(), apply="").say(TASK)
    assert direct.was_untouched
    assert direct.choices("tool_gate") == [("defer 34 of 37 tools", "observed", "pays")]
    assert direct.exchange.potential_usd["tool_gate"] > 0


@pytest.mark.parametrize(
    ("task", "stays"),
    [
        ("Use tracker_close_ticket when done.", "tracker_close_ticket"),
        ("Call take_screenshot.", "browser_take_screenshot"),
        ("I need a screenshot of the login page.", "browser_take_screenshot"),
    ],
)
def test_what_the_task_names_or_describes_stays(direct, task, stays):
    deferred = deferred_names(talk(direct).say(task))
    assert stays not in deferred
    assert len(deferred) >= 30


def test_a_forced_tool_and_the_users_list_stay(engine_for):
    direct = engine_for(tool_gate={"keep": ["tracker_*"]})
    deferred = deferred_names(talk(direct, tool_choice={"type": "tool", "name": "cloud_service3"}).say(TASK))
    assert "browser_click" in deferred
    assert not {"tracker_create_ticket", "tracker_close_ticket", "cloud_service3"} & set(deferred)


def test_a_tool_that_this_user_has_called_stays_in_later_threads(direct):
    earlier = talk(direct, apply="")
    direct.provider.queue.append(Call("cloud_service7", {}))
    earlier.say("Restart it.")
    earlier.answer("restarted")
    direct.restart()
    assert "cloud_service7" not in deferred_names(talk(direct).say(TASK))
    stranger = talk(direct)
    stranger.run["user"] = "someone"
    assert "cloud_service7" in deferred_names(stranger.say("Fix the other test."))


def test_a_thread_already_under_way_is_left_alone(direct):
    thread = talk(direct)
    thread.messages += [{"role": "user", "content": TASK}, {"role": "assistant", "content": "Done."}]
    thread.say("And the next.")
    assert direct.was_untouched
    assert direct.choices("tool_gate") == []


@pytest.mark.parametrize(
    ("agent", "fields"),
    [
        ("cline", {}),
        ("opencode", {}),  # without `load_tools`
        ("claude", {}),  # with its betas off
        ("omp", {"model": "claude-opus-4-1"}),
        ("omp", {"model": "some-other-model"}),
    ],
)
def test_nothing_is_hidden_that_could_not_be_brought_back(direct, agent, fields):
    talk(direct, agent, many_tools(), **fields).say(TASK)
    assert direct.was_untouched
    assert direct.choices("tool_gate") == [("leave", "declined", "unsupported")]


def test_a_few_small_tools_are_not_worth_a_search(direct):
    talk(direct, tools=[tool("bash"), tool("cloud_a"), tool("cloud_b")]).say(TASK)
    assert direct.was_untouched


def test_one_tool_stays_loaded_where_none_is_core(direct):
    sent = talk(direct, tools=many_tools()[7:]).say(TASK)
    assert len(deferred_names(sent)) == 29


def test_the_clients_own_search_and_deferrals_are_kept(direct):
    own = [{"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}]
    own += [tool("theirs") | {"defer_loading": True}, tool("cloud_pinned") | {"defer_loading": False}]
    sent = talk(direct, tools=own + many_tools()).say(TASK)
    assert sent.body["tools"][:3] == own
    assert sent.raw.count(b"tool_search_tool_") == 2
    assert "browser_click" in deferred_names(sent)


def test_a_marked_tool_stays_and_a_later_mark_gives_way(direct):
    thread = talk(direct)
    tools = thread.fields["tools"]
    tools[-1] |= MARK
    first = thread.say(TASK)
    assert first.body["tools"][-1] == tools[-1]
    tools[-2] |= MARK
    assert deferred_names(thread.say("Go on.")) == deferred_names(first)


def test_the_clients_later_changes_pass_through(direct):
    thread = talk(direct, thinking={"type": "disabled"})
    thread.say(TASK)
    direct.provider.requests.clear()  # the client itself is about to move the prefix
    thread.fields["tools"] = [*many_tools()[:-1], tool("cloud_new")]
    sent = thread.say("Go on.")
    assert names(sent)[1:] == [one["name"] for one in thread.fields["tools"]]
    assert "cloud_new" not in deferred_names(sent)
    assert "cloud_service0" in deferred_names(sent)


@pytest.mark.parametrize(("agent", "model"), [("cline", "claude-opus-5-6"), ("omp", "claude-opus-4-1")])
def test_the_same_words_from_a_client_that_cannot_search_get_no_deferrals(direct, agent, model):
    talk(direct).say(TASK)
    talk(direct, agent, model=model).say(TASK)
    assert direct.was_untouched
    assert not direct.exchange.saved_usd.get("tool_gate")


def test_tools_that_the_client_has_dropped_are_no_longer_our_saving(direct):
    thread = talk(direct, thinking={"type": "disabled"})
    thread.say(TASK)
    before = direct.exchange.saved_tokens
    direct.provider.requests.clear()
    thread.fields["tools"] = many_tools()[:20]
    thread.say("Go on.")
    assert 0 < direct.exchange.saved_tokens < before / 2


@pytest.mark.parametrize("query", ["tracker_close_ticket", "close a ticket"])
def test_the_loader_is_answered_even_when_paused(direct, query):
    thread = talk(direct, "opencode")
    direct.provider.queue += [
        Call(LOADER["name"], {"query": query}),
        if_loaded(Call("tracker_close_ticket", {})),
    ]
    assert "tool_search_tool_bm25" not in names(thread.say(TASK))
    direct.restart()
    thread.run["apply"] = ""
    loaded = thread.answer("This call loaded nothing.")
    assert json.loads(loaded.results[0]) == {"type": "tool_reference", "tool_name": "tracker_close_ticket"}
    assert direct.exchange.recoveries == 1
    direct.restart()
    assert thread.answer("closed").results[0] == loaded.results[0]
    assert direct.choices("tool_gate")[1:] == [("load 1", "applied", "owed")]


def test_a_load_that_finds_nothing_or_failed_keeps_its_own_text(direct):
    thread = talk(direct, "opencode")
    direct.provider.queue += [Call(LOADER["name"], {"query": query}) for query in ("zebra", "browser_click")]
    thread.say(TASK)
    thread.answer("This call loaded nothing.")
    assert thread.answer("Refused.", is_error=True).results == ["This call loaded nothing.", "Refused."]


@pytest.mark.parametrize("gone", ["browser_click", LOADER["name"]])
def test_a_request_stays_valid_when_the_client_drops_a_loaded_tool_or_the_loader(direct, gone):
    thread = talk(direct, "opencode", thinking={"type": "disabled"})
    direct.provider.queue.append(Call(LOADER["name"], {"query": "browser_click"}))
    thread.say(TASK)
    thread.answer("This call loaded nothing.")
    direct.provider.requests.clear()
    thread.fields["tools"] = [one for one in thread.fields["tools"] if one["name"] != gone]
    sent = thread.say("Go on.")
    assert sent.results == ["This call loaded nothing."]
    assert bool(deferred_names(sent)) == (gone != LOADER["name"])


def in_dialect(dialect, tools):
    functions = [{"name": one["name"], "parameters": one["input_schema"]} for one in tools]
    user = [{"role": "user", "content": TASK}]
    return {
        "anthropic": {"model": "claude-opus-4-1", "tools": tools, "messages": user},
        "chat": {
            "model": "gpt-5",
            "tools": [{"type": "function", "function": f} for f in functions],
            "messages": user,
        },
        "responses": {
            "model": "gpt-5",
            "tools": [{"type": "function", **f} for f in functions],
            "input": TASK,
        },
        "gemini": {
            "tools": [{"googleSearch": {}}, {"functionDeclarations": functions}],
            "contents": [{"role": "user", "parts": [{"text": TASK}]}],
        },
    }[dialect]


@pytest.mark.parametrize("dialect", ["anthropic", "chat", "responses", "gemini"])
def test_without_a_search_only_what_the_settings_allow_is_removed(engine_for, dialect):
    direct = engine_for(tool_gate={"removable": ["cloud_*", "bash"]})
    tools = many_tools()
    tools = tools[20:] + tools[:20]  # some go from each end
    direct.ask(in_dialect(dialect, tools), dialect, "tool_gate")
    kept = [one for one in tools if not one["name"].startswith("cloud_")]
    assert direct.arrived.body == in_dialect(dialect, kept)


def test_the_judge_is_asked_only_where_the_gate_is_applied(engine_for):
    direct = engine_for(tool_gate={"judge": True}, judge={"model": "none", "port": 0, "timeout_ms": 20_000})
    talk(direct, apply="").say(TASK)
    assert not (direct.home / "judge").exists()
    try:
        sent = talk(direct).say("I need a screenshot of the login page.")
        assert (direct.home / "judge/server.log").exists()
    finally:
        scrimp("judge", "stop", "--home", direct.home)
    assert len(deferred_names(sent)) == 33, "a judge that cannot tell leaves it to the rules"


def test_a_judge_answers_for_relevance_where_it_is_sure():
    class SureOfTheFirst:
        def ask(self, state, questions):
            first, *rest = questions
            sure = Answer(probabilities={NO: 0.1, YES: 0.9}, basis=Basis.UPSTREAM, decider="test")
            return {first: sure} | {key: Answer.flat(questions[key], Basis.TIMED_OUT, "test") for key in rest}

    task, candidates = "close the ticket", ["deploy", "close_ticket\nClose a ticket.", "click"]
    by_rules = Rules().scores(task, candidates)
    assert by_rules[0] == by_rules[2] == 0 < by_rules[1] < 1
    assert Judged(SureOfTheFirst()).scores(task, candidates) == [0.9, *by_rules[1:]]


@pytest.mark.parametrize("was_gated_before", [False, True])
def test_nothing_that_a_message_thread_fixes_is_changed(direct, was_gated_before):
    if was_gated_before:  # another conversation with the same opening words
        assert deferred_names(talk(direct).say(TASK))
    talk(direct, apply="safe,effort,keepalive", thread={"type": "create"}).say(TASK)
    assert direct.was_untouched


SESSION = {"x-claude-code-session-id": "one"}
JUST_COMPACTED = {"x-claude-code-context-compacted": "auto"}


def summarised(direct, apply="tool_gate"):
    """Claude Code, once it has asked for a summary. Returns the thread and its first request."""
    thread = talk(direct, "claude", apply=apply, context_management={}, thinking={"type": "disabled"})
    thread.run["headers"] = SESSION
    first = thread.say(TASK)
    thread.say("CRITICAL: Respond with TEXT ONLY. Summarise.")
    thread.run["apply"] = "tool_gate"
    return thread, first


def go_on_from(thread, summary, replies):
    thread.messages[:] = [{"role": "user", "content": summary}]
    for number in range(replies):
        thread.messages += [{"role": "user", "content": "More."}] * bool(number)
        thread.messages.append({"role": "assistant", "content": f"Step {number}."})
    return thread.say("Use browser_click.")


@pytest.mark.parametrize(("replies", "hint"), [(0, {}), (1, {}), (3, JUST_COMPACTED)])
def test_the_gate_survives_the_agents_compactions(direct, replies, hint):
    thread, first = summarised(direct)
    for summary in ("A summary.", "A summary of the summary."):
        direct.restart()
        thread.run["headers"] = SESSION | hint
        compacted = go_on_from(thread, summary, replies)
        assert compacted.body["tools"] == first.body["tools"] != many_tools()
        assert first.blocks[-1].text in compacted.text, "the model is told again what it can find"
        assert direct.exchange.saved_usd["tool_gate"] > 0
        direct.restart()
        thread.run["headers"] = SESSION
        assert thread.say("Go on.").body["tools"] == first.body["tools"]


@pytest.mark.parametrize(
    ("before", "replies", "run"),
    [
        ("", 1, {"headers": SESSION | JUST_COMPACTED}),  # the session never had the gate
        ("tool_gate", 2, {}),  # it went on without scrimp
        ("tool_gate", 1, {"headers": {"x-claude-code-session-id": "two"}}),
        ("tool_gate", 1, {"headers": SESSION | {"x-claude-code-agent-id": "a1"}}),
        ("tool_gate", 1, {"apply": ""}),
        ("tool_gate", 0, {"apply": ""}),
    ],
)
def test_a_compacted_thread_that_began_without_the_gate_never_gets_it(direct, before, replies, run):
    thread, _ = summarised(direct, before)
    thread.run |= run
    go_on_from(thread, "A summary.", replies)
    assert direct.was_untouched
    direct.restart()
    thread.run["apply"] = "tool_gate"
    thread.say("Go on.")
    assert direct.was_untouched


def test_a_kept_gate_that_the_provider_refuses_is_withdrawn(direct):
    thread, _ = summarised(direct)
    thread.messages[0] = {"role": "user", "content": "A summary."}
    thread.messages[2:] = [{"role": "user", "content": "Go on."}]
    body = json.dumps(thread.request()).encode()
    inbound = replace(direct.prepared.inbound, body=body)
    refused = direct.engine.prepare(inbound)
    assert refused.outbound.body != body
    direct.engine.confirm_fallback(direct.engine.fall_back(refused, 400))
    assert direct.engine.prepare(inbound).outbound.body == body
