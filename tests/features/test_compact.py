"""The one edit to history."""

import json

import pytest
from msgspec.structs import replace
from support.clients import Anthropic
from support.provider import Fail
from support.proxy import ref_in

from scrimp.core.features import Feature

EDITABLE = "claude-sonnet-4-5"


def page(n):
    return "".join(f"    total = total * {n} + {k} * len(str(total))\n" for k in range(150))


def explore(client, steps, first=0):
    """Ranged reads, which the codec keeps whole."""
    for n in range(first, first + steps):
        client.call(page(n), f"sed -n '1,150p' part{n}.txt")
    return client.provider.turns[-1].results


@pytest.fixture
def client(engine_for, provider):
    yield Anthropic(engine_for("compact"), provider, model=EDITABLE, thinking={"type": "disabled"})
    assert not provider.refusals
    provider.requests.clear()  # these prefixes move, on purpose


def compacted(client):
    explore(client, 6)
    client.proxy.now += 400
    return explore(client, 4, first=6)


def test_a_cold_cache_is_a_free_moment_to_compact(client):
    engine = client.proxy
    results = compacted(client)
    assert [result.startswith("[scrimp: old result") for result in results[:2]] == [True, True]
    assert results[-4:] == [page(n) for n in range(5, 9)]
    assert [engine.expand(ref_in(stub)) for stub in results[:2]] == [page(0), page(1)]
    assert engine.exchange.saved_usd["compact"] > 0
    assert engine.decisions("compact")[0]["features"]["is_cold"] == 1


def test_it_works_in_batches_and_spares_the_last_four_steps(client, provider):
    explore(client, 40)
    batches = [one for one in client.proxy.decisions("compact") if one["outcome"] == "applied"]
    assert len(provider.prefix_breaks()) == len(batches) <= 10
    assert batches
    assert all("hidden" not in result for request in provider.turns for result in request.results[-4:])


def test_stubs_hold_across_a_restart_and_once_it_is_switched_off(client, provider):
    before = compacted(client)
    client.proxy.restart()
    client.proxy.run = type(client.proxy.run)(recovery=client.proxy.run.recovery)
    assert explore(client, 2, first=10)[: len(before)] == before


def test_the_next_batch_keeps_a_cache_entry_to_start_from(client):
    compacted(client)
    marked = [
        at for at, one in enumerate(client.proxy.sent["messages"]) if "cache_control" in json.dumps(one)
    ]
    assert len(marked) == 2
    assert "old result hidden" in json.dumps(client.proxy.sent["messages"][marked[0]])


def after_a_long_task(client, pause):
    """The requests that compacted, where a rewrite from the start could never pay."""
    client.history[0] = client.words("Mend it. " + "word " * 60_000)
    compactions = []
    for step in range(24):
        explore(client, 1, first=step)
        if client.proxy.exchange.miss == "compacted":
            compactions.append(client.proxy.exchange)
        client.proxy.now += pause
    return compactions


def test_a_batch_reads_what_precedes_it_from_an_earlier_requests_entry(client):
    compactions = after_a_long_task(client, pause=1)
    assert compactions
    assert all(one.usage.cache_read > 75_000 for one in compactions)


def test_the_marks_that_cache_sets_leave_such_entries_too(engine_for, provider):
    client = Anthropic(engine_for("compact,cache"), provider, model=EDITABLE, thinking={"type": "disabled"})
    client.mark = None
    compactions = after_a_long_task(client, pause=1)
    assert compactions
    assert all(one.usage.cache_read > 75_000 for one in compactions)
    provider.requests.clear()


def test_a_compaction_that_is_retried_after_a_restart_still_finds_its_entry(client, provider):
    client.history[0] = client.words("Mend it. " + "word " * 60_000)
    for step in range(24):
        provider.queue.append(Fail(529, "busy"))
        client.proxy.post(client.path, client.encode())
        if applied := [one for one in client.proxy.decisions("compact") if one["outcome"] == "applied"]:
            break
        explore(client, 1, first=step)
    client.proxy.restart()
    explore(client, 1, first=30)
    assert applied
    assert client.proxy.exchange.usage.cache_read > 75_000
    assert client.proxy.exchange.saved_usd["compact"] < 0  # the rewrite is paid now, and repaid later


def test_stubs_that_were_only_observed_do_not_make_a_rewrite_look_cheap(engine_for, provider):
    client = Anthropic(engine_for("none"), provider, model=EDITABLE, thinking={"type": "disabled"})
    explore(client, 28)
    client.proxy.run = replace(client.proxy.run, apply=frozenset({Feature.COMPACT}))
    missed = []
    for step in range(28, 48):
        explore(client, 1, first=step)
        missed += [client.proxy.exchange.usage.cache_write] * (client.proxy.exchange.miss == "compacted")
    priced = [one["features"] for one in client.proxy.decisions("compact") if one["outcome"] == "applied"]
    assert missed
    assert all(0.5 < paid / one["rewritten_tokens"] < 2 for paid, one in zip(missed, priced, strict=True))
    provider.requests.clear()


def test_it_does_not_count_on_an_entry_that_has_expired(client):
    assert not after_a_long_task(client, pause=200)


def test_it_declines_where_the_rewrite_would_not_pay(client, provider):
    explore(client, 3)
    client.say("Mend it. " + "word " * 200_000)
    explore(client, 6, first=3)
    assert not provider.prefix_breaks()
    assert {one["reason"] for one in client.proxy.decisions("compact")} == {"does_not_pay"}


def test_the_source_of_a_repeat_is_not_taken_from_under_it(engine_for, provider):
    client = Anthropic(engine_for("codec,compact"), provider, model=EDITABLE, thinking={"type": "disabled"})
    explore(client, 9)
    client.call(page(7), "sed -n '1,151p' part7.txt")
    explore(client, 2, first=20)
    client.proxy.now += 400
    results = explore(client, 1, first=30)
    assert (
        "old result hidden" in results[0],
        results[7],
        "your earlier read of part7.txt" in results[9],
    ) == (
        True,
        page(7),
        True,
    )
    provider.requests.clear()


@pytest.mark.parametrize("model", ["claude-opus-5-6", "a-model-of-tomorrow"])
def test_a_model_that_binds_thinking_never_has_its_history_edited(engine_for, provider, model):
    client = Anthropic(engine_for("compact"), provider, model=model)
    assert compacted(client) == [page(n) for n in range(9)]
    assert provider.requests[-1].wire == client.sent


@pytest.mark.parametrize("began_without_scrimp", [False, True])
def test_nor_is_it_edited_during_a_visit_to_another_model(engine_for, provider, began_without_scrimp):
    client = Anthropic(engine_for("compact"), provider)
    explore(client, 12)
    client.proxy.restart()
    if began_without_scrimp:
        client.proxy.home /= "new"
        client.proxy.home.mkdir()
        client.proxy.restart()
    client.model, client.fields = EDITABLE, {"thinking": {"type": "disabled"}}
    assert explore(client, 10, first=12) == [page(n) for n in range(21)]


def test_unapplied_it_changes_nothing_and_says_what_it_would_save(engine_for, provider):
    engine = engine_for("none")
    client = Anthropic(engine, provider, model=EDITABLE, thinking={"type": "disabled"})
    assert compacted(client) == [page(n) for n in range(9)]
    assert engine.exchange.potential_usd["compact"] > 0


@pytest.mark.parametrize("is_flagged", [False, True])
def test_a_failure_stays_in_view_for_the_agents_own_summary(client, is_flagged):
    rows = "".join(f"{'lost' if is_flagged else 'ERROR:'} row {n} of table {n * n}\n" for n in range(200))
    client.call(rows, "./migrate orders")
    client.history[-1]["content"][0]["is_error"] = is_flagged
    failure, older, *_ = compacted(client)
    assert (failure, older.startswith("[scrimp: old result")) == (rows, True)
