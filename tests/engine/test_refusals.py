"""A provider that refuses an edit never leaves a conversation stuck."""

import pytest
from support.clients import Anthropic, build_log
from support.provider import Fail, Provider, Say
from support.provider.request import Refusal
from support.proxy import Proxy

from scrimp.core.exchanges import Fault

LOG = build_log()


@pytest.fixture
def provider():
    with Provider(check=False) as provider:
        yield provider
    assert provider.prefix_breaks() == []


@pytest.fixture
def proxy(provider, tmp_path):
    with Proxy(tmp_path, provider.url, "--apply", "safe", "--recovery", "shell") as proxy:
        yield proxy


def refuse_edits(request):
    if request.results and request.results[-1].startswith("[scrimp"):
        raise Refusal("no such thing here")


def statuses(provider, since):
    return [request.status for request in provider.requests[since:]]


def test_a_refused_edit_is_left_out_for_good_and_earlier_ones_stay(proxy, provider, kind):
    client = kind(proxy, provider)
    earlier = client.run(build_log(seed=1))
    assert earlier.startswith("[scrimp")
    client.call(LOG, "make all")
    provider.rules.append(refuse_edits)
    sent = len(provider.requests)
    assert client.say("Go on.").results == [earlier, LOG]
    assert statuses(provider, sent) == [400, 200]
    assert (proxy.exchanges()[-1].fault, proxy.exchanges()[-1].status) == (Fault.EDIT_REFUSED, 200)
    assert proxy.decisions("codec")[-1]["reason"] == "edit_refused"
    provider.rules.clear()
    assert client.say("More.").results == [earlier, LOG]
    proxy.restart()
    assert client.say("More.").results == [earlier, LOG]


def test_a_refusal_with_another_cause_reaches_the_client_and_teaches_nothing(proxy, provider):
    client = Anthropic(proxy, provider)
    client.call(LOG)
    provider.queue += [Fail(400, "credit balance is too low")] * 2
    answer = proxy.post(client.path, client.encode())
    assert (answer.status, answer.json["error"]["message"]) == (400, "credit balance is too low")
    assert statuses(provider, 1) == [400, 400]
    assert client.say("Go on.").results[0].startswith("[scrimp")


def test_an_edit_is_still_new_after_attempts_that_settled_nothing(proxy, provider):
    client = Anthropic(proxy, provider)
    client.call(LOG)
    provider.queue += [Fail(529), Fail(529)]
    assert proxy.post(client.path, client.encode()).status == 529
    proxy.restart(kill=True)
    provider.rules.append(refuse_edits)
    assert proxy.post(client.path, client.encode()).status == 529
    assert client.say("Go on.").results == [LOG]
    assert statuses(provider, 1) == [529, 400, 529, 400, 200]


@pytest.mark.parametrize("is_sent_again", [False, True])
def test_an_edit_that_was_accepted_is_never_withdrawn(proxy, provider, is_sent_again):
    client = Anthropic(proxy, provider)
    client.run(LOG)
    provider.queue.append(Fail(400))
    assert proxy.post(client.path, client.sent if is_sent_again else client.encode()).status == 400
    assert statuses(provider, 2) == [400]


def test_another_conversation_that_shares_the_pin_keeps_its_edit(proxy, provider):
    first = Anthropic(proxy, provider, headers={"session-id": "first"})
    first.call(LOG)
    second = first.fork()
    second.headers = {"session-id": "second"}
    shortened = first.say("Go on.").results
    provider.rules.append(refuse_edits)
    assert second.say("Carry on.").results == [LOG]
    provider.rules.clear()
    proxy.restart()
    assert (first.say("More.").results, second.say("More.").results) == (shortened, [LOG])


def test_a_provider_that_refuses_cache_marks_is_asked_once(proxy, provider):
    def refuse_marks(request):
        if b"cache_control" in request.raw:
            raise Refusal("unknown field cache_control")

    provider.rules.append(refuse_marks)
    client = Anthropic(proxy, provider, "Mend the build. " * 600)
    client.mark = None
    assert client.step(Say()).wire == client.sent
    client.history.append(client.words("Build it."))
    assert client.run(LOG).startswith("[scrimp")
    assert statuses(provider, 0) == [400, 200, 200, 200]
