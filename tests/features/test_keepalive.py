"""Refreshes through the real proxy, whose clock libfaketime moves; and the choice of a lifetime."""

import json
import threading
import time

import msgspec
import pytest
from support.clients import Anthropic, Responses, build_log
from support.gateway import moved_clock, set_clock
from support.provider import Call, Fail, Say, Usage
from support.proxy import Proxy
from support.waiting import until

from scrimp.core.exchanges import RequestKind
from scrimp.core.pauses import Pause
from scrimp.features.keepalive import schedule
from scrimp.features.keepalive import schedule as pauses

TASK = "Mend the build. " + "Here is the whole of the log. " * 3000
LONG = {"type": "ephemeral", "ttl": "1h"}


class Waiting:
    def __init__(self, proxy, provider, clock):
        self.proxy, self.provider, self._clock, self._ahead = proxy, provider, clock, 0

    def client(self, kind=Anthropic, **options):
        return kind(self.proxy, self.provider, f"{time.time()} {TASK}", **options)

    def skip(self, seconds):
        self._ahead += seconds
        set_clock(self._clock, self._ahead)
        self.proxy.request("GET", "/health")

    def until_decided(self, seconds):
        """Let the time pass, and give the reason of the next decision."""
        known, deadline = len(self.proxy.decisions("keepalive")), time.monotonic() + 60
        self.skip(seconds)
        while len(made := self.proxy.decisions("keepalive")) == known:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return made[known]["reason"]


@pytest.fixture
def waiting(provider, tmp_path, request):
    env = moved_clock(clock := tmp_path / "clock")
    env |= {"SCRIMP_KEEPALIVE_CHOOSE_LIFETIME": "false", **getattr(request, "param", {})}
    with Proxy(tmp_path / "home", provider.url, "--apply", "keepalive", env=env) as proxy:
        yield Waiting(proxy, provider, clock)


def test_a_pending_tool_call_keeps_its_cache_until_a_429(waiting, provider):
    client = waiting.client(
        headers={"x-api-key": "sk-canary"}, output_config={"effort": "high"}, stream=False
    )
    asked = client.step(Call("Bash", {"command": "make"}))
    assert waiting.until_decided(245) == "pays"
    refresh = provider.requests[-1]
    assert refresh.body == asked.body | {"max_tokens": 0}
    assert refresh.headers["x-api-key"] == "sk-canary"
    booked = waiting.proxy.exchanges()[-1]
    assert (booked.kind, booked.saved_usd) == (RequestKind.KEEPALIVE, {"keepalive": -booked.cost_usd})

    provider.queue.append(Fail(429))
    assert waiting.until_decided(245) == "refused"
    waiting.skip(245)
    waiting.proxy.exchanges()
    assert len(provider.requests) == 3
    files = (path for path in waiting.proxy.home.rglob("*") if path.is_file())
    assert not any(b"sk-canary" in path.read_bytes() for path in files)


def test_a_return_books_the_rewrite_that_was_spared(waiting, provider):
    client = waiting.client()
    client.call("ok")
    waiting.until_decided(245)
    waiting.skip(100)
    client.say("Go on.")
    latest = waiting.proxy.exchanges()[-1]
    assert latest.saved_usd["keepalive"] == pytest.approx(latest.usage.cache_read * 4.8e-6)


def test_no_refresh_where_it_would_be_refused_late_or_on_a_subscription(waiting, provider):
    waiting.client(thinking={"type": "enabled", "budget_tokens": 2000}).call("ok")
    assert waiting.until_decided(160) == "would_be_refused"
    waiting.client(headers={"anthropic-beta": "oauth-2025-04-20"}).call("ok")
    assert waiting.until_decided(160) == "subscription"
    waiting.client().call("ok")
    assert waiting.until_decided(4000) in ("woke_late", "does_not_pay")
    assert len(provider.requests) == 3


@pytest.mark.parametrize("waiting", [{"SCRIMP_KEEPALIVE_DAILY_USD": "0.001"}], indirect=True)
def test_the_daily_cap_holds(waiting, provider):
    waiting.client().call("ok")
    assert (waiting.until_decided(245), len(provider.requests)) == ("daily_cap", 1)


@pytest.mark.parametrize("waiting", [{"SCRIMP_KEEPALIVE_DAILY_USD": "0.012"}], indirect=True)
def test_threads_that_wait_together_share_the_daily_cap(waiting, provider):
    for _ in range(6):
        waiting.client().call("ok")
    waiting.skip(160)  # each plans its refresh, when none has been paid for
    time.sleep(1)
    waiting.skip(85)
    until(lambda: len(waiting.proxy.decisions("keepalive")) == 6)
    costs = [one.cost_usd for one in waiting.proxy.exchanges() if one.kind is RequestKind.KEEPALIVE]
    assert 0.012 - costs[0] < sum(costs) <= 0.012


def test_a_refresh_that_gets_no_answer_is_given_up_and_still_counts(waiting, provider):
    waiting.client().call("ok")
    arrived, release = threading.Event(), threading.Event()
    provider.rules.append(lambda _: arrived.set() or (release.wait(100) and None))
    waiting.skip(245)
    assert arrived.wait(60)
    assert waiting.until_decided(61) == "refused"
    release.set()
    assert waiting.proxy.exchanges()[-1].assumed_usd > 0


@pytest.mark.parametrize("member", [{"compaction": {"type": "summarize"}}, {"thread": {"type": "create"}}])
def test_no_refresh_of_a_compaction_or_a_message_thread(waiting, provider, member):
    waiting.client(**member).call("ok")
    assert (waiting.until_decided(245), len(provider.requests)) == ("would_be_refused", 1)


def test_openai_is_asked_to_prewarm(waiting, provider):
    client = waiting.client(Responses, model="gpt-6.3-astra")
    client.step(Call("Bash", {"command": "make"}, usage=Usage(written=20_000)))
    provider.queue.append(Say(usage=Usage(read=20_000, output=0)))
    assert waiting.until_decided(1690) == "pays"
    assert provider.requests[-1].body["prompt_cache_options"] == {"prewarm": True}


def refreshes_planned(own_pauses, awaits_tool):
    waiting = pauses.Waiting.estimated(pauses.shipped(), own_pauses, awaits_tool, now=1e6)
    entry, count = schedule.Renewable(expires=300, lifetime=300, price=0.02, stake=0.48), 0
    while refresh := schedule.next_refresh([entry], waiting, since=0, now=0, credit=10):
        entry, count = schedule.Renewable(refresh.at + 300, 300, 0.02, 0.48), count + 1
    return count


def test_the_chance_of_a_return_follows_the_state_and_this_users_own_pauses():
    never_back = [Pause("t", at, False) for at in range(400)]
    back_in_an_hour = [Pause("t", at, False, 3400) for at in range(400)]
    assert (
        0 == refreshes_planned(never_back, False) < refreshes_planned([], False) < refreshes_planned([], True)
    )
    assert refreshes_planned(back_in_an_hour, False) >= 14


def lifetimes(engine):
    blocks = [*engine.sent["system"], engine.sent["messages"][-1]["content"][-1]]
    return [block["cache_control"].get("ttl", "5m") for block in blocks]


@pytest.mark.parametrize(("asked", "system"), [(LONG, "1h"), (Anthropic.mark, "5m")])
def test_much_is_written_short_and_little_long(engine_for, provider, asked, system):
    engine = engine_for("keepalive")
    client = Anthropic(engine, provider, TASK)
    client.mark = asked
    client.run("ok")
    assert lifetimes(engine) == ["1h", "1h"]
    client.run(build_log(), "make all")
    assert lifetimes(engine) == [system, "5m"]
    assert (engine.exchange.saved_usd.get("keepalive", 0) > 0) == (asked is LONG)


def test_a_message_thread_keeps_its_lifetime(engine_for, provider):
    engine = engine_for("keepalive")
    client = Anthropic(engine, provider, TASK, thread={"type": "create"}, cache_control=Anthropic.mark)
    client.run("ok")
    assert json.loads(client.sent) == engine.sent


def test_no_other_feature_changes_a_lifetime(engine_for, provider):
    engine = engine_for("safe")
    client = Anthropic(engine, provider, TASK)
    client.mark = LONG
    client.run(build_log())
    assert lifetimes(engine) == ["1h", "1h"]


def test_a_provider_that_drops_a_long_entry_early_gets_that_users_own_lifetimes(engine_for, provider):
    engine = engine_for("keepalive")
    client = Anthropic(engine, provider, TASK)
    client.mark = LONG
    client.run("ok")
    engine.now += 900
    client.step(Say(usage=Usage(written=engine.exchange.usage.prompt)))
    client.history.append(client.words("Go on."))
    client.run(build_log(), "make all")
    assert json.loads(client.sent) == engine.sent

    engine.run = msgspec.structs.replace(engine.run, user="another")
    Anthropic(engine, provider, TASK + "Quickly.").run("ok")
    assert lifetimes(engine) == ["1h", "1h"]
