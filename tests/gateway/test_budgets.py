"""A budget counts all that may be billed, and holds when the store cannot."""

import time
from types import SimpleNamespace

import pytest
from support.gateway import GatewayClient, call, moved_clock, set_clock
from support.postgres import query
from support.provider import Call, Fail, Raw, Usage
from support.waiting import until

from scrimp.core.exchanges import Exchange
from scrimp.core.settings import Settings
from scrimp.gateway.policy import budget_status

LARGE = Usage(uncached=100_000)


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("claude-opus-5-6-latest", Call("Bash", {}, usage=LARGE)),
        ("a-model-with-no-price", Call("Bash", {}, usage=LARGE)),
        ("claude-opus-5-6", Raw(b'{"type": "message", "content": []}')),
        (
            "claude-opus-5-6",
            Raw(b'{"type": "message", "usage": {"input_tokens": 9000, "service_tier": "new"}}'),
        ),
    ],
    ids=["another spelling", "no price", "no usage", "an unpriced tier"],
)
def test_no_reply_is_free(start, store, provider, model, reply):
    talk = GatewayClient(token=store.team.add("ann", daily_usd=0.03), model=model)
    gateway = start("--require-tokens")
    provider.queue += [Fail(429), reply]
    assert [talk.send(gateway.url).status for _ in range(3)] == [429, 200, 402]
    until(lambda: store.team.members()[0].spent_today_usd > 0.03)


def test_a_paid_route_that_is_not_metered_is_refused_under_a_budget(start, store, provider):
    tokens = store.team.add("ann", daily_usd=5), store.team.add("bob")
    url, key = start("--require-tokens").url, {"x-api-key": "sk-ant-dummy", "anthropic-version": "2023-06-01"}
    answers = [call(f"{url}/v1/messages/batches", "POST", {}, token, key) for token in tokens]
    assert (answers[0].status, len(provider.requests)) == (403, 1)


def test_a_read_only_database_switches_no_budget_off(start, store, url, provider):
    budgeted, free = (
        GatewayClient(token=store.team.add("ann", daily_usd=5)),
        GatewayClient(token=store.team.add("bob")),
    )
    gateway, name = start("--require-tokens"), query(url, "SELECT current_database()")[0][0]

    def set_read_only(state):
        setting, others = "default_transaction_read_only", f"datname = '{name}' AND pid != pg_backend_pid()"
        query(url, f"SET {setting} = off; COMMIT; ALTER DATABASE {name} SET {setting} = {state}")
        query(url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    set_read_only("on")
    assert call(f"{gateway.url}/ready").status == 503
    assert free.send(gateway.url).status == 200
    until(lambda: "the ledger must wait" in gateway.log)
    assert [budgeted.send(gateway.url).status, free.send(gateway.url).status] == [503, 200]
    set_read_only("off")
    until(lambda: call(f"{gateway.url}/ready").status == 200)
    assert budgeted.send(gateway.url).status == 200


def test_no_refresh_is_sent_for_a_member_who_is_revoked_or_has_spent_their_budget(
    start, store, provider, tmp_path
):
    env = moved_clock(clock := tmp_path / "clock") | {"SCRIMP_KEEPALIVE_CHOOSE_LIFETIME": "false"}
    gateway, names = start("--require-tokens", "--apply", "keepalive", env=env), ("ann", "bob", "cy")
    for name in names:
        provider.queue.append(Call("Bash", {"command": "make"}))
        GatewayClient(
            "Here is the log. " * 5000, store.team.add(name), cache_control={"type": "ephemeral"}
        ).step(gateway.url)
    store.team.revoke("ann")
    store.team.set_budget("bob", 0)
    set_clock(clock, 260)
    call(f"{gateway.url}/health")
    made = [until(lambda name=name: store.decisions.since(name, 0, "keepalive")) for name in names]
    assert [rows[0]["reason"] for rows in made] == ["member_refused", "member_refused", "pays"]


@pytest.mark.parametrize(
    ("is_booked", "is_waiting"),
    [(False, True), (True, True), (True, False)],
    ids=["waiting", "being booked", "just booked"],
)
def test_an_exchange_counts_once_whenever_it_is_booked(store, is_booked, is_waiting):
    member = store.team.holder_of(store.team.add("ann", daily_usd=1))
    exchange = Exchange(id="one", at=time.time(), agent="claude", dialect="anthropic", cost_usd=1.25)

    def unbooked(user):
        store.ledger.add([(user, exchange)] * is_booked)
        return [exchange] * is_waiting

    deps, recorder = SimpleNamespace(settings=Settings()), SimpleNamespace(unbooked=unbooked)
    engine = SimpleNamespace(deps=deps, store=store, recorder=recorder)
    assert "spent $1.25 " in budget_status(member, engine).warning
