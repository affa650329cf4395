"""Each stated limit, tried on a real proxy under a cap on its processor time and its memory."""

import gzip
import resource

import brotli
import pytest
from faults.targets import CALLS
from support.clients import Chat
from support.provider import Provider, Raw
from support.proxy import SHORTENING

from scrimp.core.exchanges import Fault
from scrimp.providers.compression import MAX_BODY_BYTES, zstd
from scrimp.providers.parser import MAX_MESSAGES

MIB = 2**20
MAX_CPU_SECONDS, MAX_MEGABYTES = 20, 400  # several times what any of these takes


@pytest.fixture
def provider():
    with Provider(check=False) as provider:
        yield provider


@pytest.fixture
def proxy(proxy_for):
    proxy = proxy_for(*SHORTENING)
    proxy.limit(resource.RLIMIT_CPU, MAX_CPU_SECONDS)
    proxy.limit(resource.RLIMIT_DATA, 2 * MAX_MEGABYTES * MIB)  # it counts the threads' stacks too
    yield proxy
    assert proxy.request("GET", "/health").status == 200
    assert proxy.megabytes("VmHWM") < MAX_MEGABYTES


def brotli_bomb():
    packer = brotli.Compressor(quality=1)
    return b"".join(packer.process(b" " * MIB) for _ in range(256)) + packer.finish()


BOMBS = {
    "gzip": lambda: gzip.compress(b" " * MIB) * 4096,
    "zstd": lambda: zstd.compress(b" " * MIB) * 4096,
    "br": brotli_bomb,
}


def test_a_small_body_that_decodes_to_a_huge_one_gets_413(proxy, provider):
    for encoding, bomb in BOMBS.items():
        assert proxy.post(Chat.PATH, bomb(), {"content-encoding": encoding}).status == 413
    assert not provider.requests


def test_a_body_of_unstated_length_gets_413_once_it_passes_the_limit(proxy, provider):
    with proxy.connect() as connection:
        connection.request("POST", Chat.PATH, (b" " * MIB for _ in range(MAX_BODY_BYTES // MIB + 1)))
        assert (connection.getresponse().status, provider.requests) == (413, [])


def test_too_many_messages_get_413(proxy, provider):
    answer = proxy.post(Chat.PATH, b'{"messages":[%b{}]}' % (b"{}," * 10 * MAX_MESSAGES))
    assert (answer.status, provider.requests) == (413, [])
    assert "100,000 messages" in answer.json["error"]["message"]


def test_ten_million_levels_are_relayed_untouched(proxy, provider):
    provider.respond = lambda request: provider.requests.append(request) or Raw(b"{}")
    body = b'{"messages":[{"content":%b}]}' % (b"[" * 10**7 + b"]" * 10**7)
    proxy.post(Chat.PATH, body)
    assert provider.requests[-1].wire == body
    assert proxy.exchanges()[-1].fault is Fault.UNPARSEABLE


def test_a_reply_that_decodes_to_a_huge_one_is_relayed_and_goes_unmetered(proxy, provider):
    bomb = gzip.compress(b"data: ") + BOMBS["gzip"]()
    provider.queue.append(Raw(bomb, headers={"content-encoding": "gzip"}))
    assert proxy.post(Chat.PATH, Chat(None, None).body()).body == bomb
    assert proxy.exchanges()[-1].metering == "none"


def test_one_long_line_stalls_no_pattern(proxy, provider):
    """A pattern that went back over such a line for each character would pass the cap by far."""
    for unit in (" ", "a", "1.", ":", "\x1b[", "\r", "<a>", '"error":', "a/"):
        client = Chat(proxy, provider)
        for tool, arguments in CALLS:
            client.fork().run(
                f"first\n{unit * (150_000 // len(unit))}!\nlast\n", tool=tool, **arguments or {"n": 1}
            )
            provider.requests.clear()
    assert {exchange.fault for exchange in proxy.exchanges()} == {None}


def test_heredocs_that_never_end_stall_no_pattern(proxy, provider):
    for command in ("<<a\n" * 1000 + "\n" * 10_000, "<<" + "a" * 19_000):
        assert Chat(proxy, provider).run("ok", command) == "ok"
