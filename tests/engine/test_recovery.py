"""Nothing is withheld that the model cannot get back."""

import asyncio
import os
import shutil

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from support.clients import Anthropic, build_log
from support.command import SCRIMP, scrimp
from support.proxy import Proxy, ref_in

from scrimp.core.exchanges import Fault

LOG = build_log()


@pytest.fixture
def ref(client):
    return ref_in(client.run(LOG))


def test_each_gap_is_marked_in_place_with_its_true_count(client):
    assert client.run(LOG).splitlines()[1:] == [
        "[… 199 build steps]",
        *LOG.splitlines()[199:201],
        "[… 199 build steps]",
    ]


def test_a_range_and_a_search(proxy, ref):
    assert proxy.expand(f"{ref}:10-12") == "".join(LOG.splitlines(True)[9:12])
    assert proxy.expand(ref, "--grep", "link.r ran") == "201:error: the linker ran out of memory\n"


def test_no_match_is_not_the_same_as_no_such_item(proxy, ref):
    no_match = scrimp("expand", ref, "--grep", "zzz", "--home", proxy.home)
    missing = scrimp("expand", "r000000000000001", "--home", proxy.home)
    assert (no_match.returncode, no_match.stdout, "no line matches" in no_match.stderr) == (0, "", True)
    assert (missing.returncode, "no original" in missing.stderr) == (1, True)


@pytest.mark.parametrize("typed", ["{}:0-3", "{}:9-3", "{}:5000", "../{}", "{}:a-b", ""])
def test_a_bad_reference_is_one_line(proxy, ref, typed):
    done = scrimp("expand", typed.format(ref), "--home", proxy.home)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)


def test_expand_needs_neither_the_database_nor_a_write(proxy, ref, tmp_path):
    shutil.copytree(proxy.home / "originals", tmp_path / "originals")
    before = sorted(tmp_path.rglob("*"))
    assert scrimp("expand", ref, "--home", tmp_path).stdout == LOG
    assert sorted(tmp_path.rglob("*")) == before


def test_an_original_does_not_expire(proxy, ref):
    for path in (proxy.home / "originals").rglob(ref):
        os.utime(path, (0, 0))
    assert proxy.expand(ref) == LOG


@pytest.mark.parametrize(
    ("tool", "key", "text"),
    [
        ("Bash", "command", "scrimp expand {}:1-300"),
        ("Bash", "command", "cd /src && uvx scrimp expand {} | tail -n 300"),
        ("mcp__x__retrieve", "id", "{}"),
        ("exec", "input", "await tools.mcp__scrimp__expand({{ref: '{}'}})"),
    ],
)
def test_recovered_text_is_never_shortened_and_the_old_form_stays(client, proxy, provider, tool, key, text):
    seen = client.run(LOG)
    client.run(LOG, tool=tool, **{key: text.format(ref_in(seen))})
    assert provider.turns[-1].results == [seen, LOG]
    assert (proxy.exchanges()[-1].recoveries, proxy.exchanges()[-1].recovery_usd > 0) == (1, True)


def test_a_model_that_runs_the_command_again_gets_all_of_it(client):
    client.run(LOG)
    assert client.run(LOG) == LOG


@pytest.mark.parametrize("other", ["search", "mcp__db__execute_sql", "SlashCommand", "KillShell"])
def test_nothing_is_withheld_from_a_model_with_no_shell(proxy, provider, other):
    assert Anthropic(proxy, provider, tools=["fetch", other]).run(LOG, tool="fetch", url="/log") == LOG


def test_nothing_is_withheld_by_default_or_without_the_mcp_tool(provider, tmp_path):
    with Proxy(tmp_path, provider.url, "--apply", "codec") as proxy:
        assert Anthropic(proxy, provider).run(LOG) == LOG
        proxy.restart("--apply", "codec", "--recovery", "mcp")
        assert Anthropic(proxy, provider).run(LOG) == LOG
        assert proxy.decisions("codec")[-1]["reason"] == "no_recovery_route"
        client = Anthropic(proxy, provider, tools=["Bash", "mcp__scrimp__expand"])
        assert "the tool mcp__scrimp__expand with ref r" in client.run(LOG)
        proxy.restart("--apply", "codec")
        client.say("Resumed without it.")
        assert proxy.exchanges()[-1].fault is Fault.RECOVERY_ROUTE_MISSING
        assert "no way to recover" in proxy.log


def test_nothing_is_withheld_if_the_original_cannot_be_kept(own_proxy, provider):
    (own_proxy.home / "originals").write_text("in the way")
    assert Anthropic(own_proxy, provider).run(LOG) == LOG
    assert own_proxy.exchanges()[-1].fault is Fault.STORE_UNAVAILABLE


def test_the_mcp_tool_is_read_only_and_exact(proxy, ref):
    async def ask():
        server = StdioServerParameters(
            command=SCRIMP[0], args=[*SCRIMP[1:], "mcp", "--home", str(proxy.home)]
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            calls = ({"ref": ref}, {"ref": f"{ref}:2-3"}, {"ref": ref, "grep": "zzz"}, {"ref": "r1"})
            return (await session.list_tools()).tools, [
                await session.call_tool("expand", one) for one in calls
            ]

    (tool,), (whole, part, no_match, missing) = asyncio.run(ask())
    assert (tool.name, tool.annotations.read_only_hint) == ("expand", True)
    assert (whole.content[0].text, part.content[0].text) == (LOG, "".join(LOG.splitlines(True)[1:3]))
    assert (no_match.is_error, missing.is_error) == (False, True)


def test_what_the_model_recalls_is_never_shortened(client):
    assert client.run(LOG, command="scrimp recall --entry 3") == LOG
    assert client.run(LOG, tool="mcp__scrimp__recall", entry="3") == LOG
