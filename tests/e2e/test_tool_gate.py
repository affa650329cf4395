"""The tool gate acts for an agent only because a test here shows that its tools stay within reach."""

import json

import pytest
from support.mcp_servers import OPENCODE, WANTED, give_opencode_servers, remember_the_limit
from support.provider import Call, Say, Usage
from support.provider.tool_search import ToolSearch, deferred_names, schemas_billed
from support.rig import Rig

pytestmark = pytest.mark.e2e

TASK = "What does LIMIT in rates.py do? Make a note of it."


def with_tools(rig):
    return [request for request in rig.provider.turns if request.tools]


def test_opencode_pays_for_few_of_many_schemas_and_reaches_the_rest(tmp_path):
    with Rig("opencode", tmp_path) as rig:
        memory = give_opencode_servers(rig)
        ToolSearch(rig.provider)
        rig.provider.script = remember_the_limit
        rig.run(*OPENCODE, TASK)
        assert "caps the fee" in memory.read_text()
        rig.scrimp("stop", status=None)
        rig.run(*OPENCODE, "--continue", "Thanks.", options=["--observe"])
        gated = with_tools(rig)
        assert len(gated) == 5
        assert len(gated[0].body["tools"]) >= 60
        assert {tuple(deferred_names(request)) for request in gated} == {tuple(deferred_names(gated[0]))}
        assert WANTED in deferred_names(gated[0])

        rig.run(*OPENCODE, f"{TASK} Be brief.", options=["--observe"])
        plain = with_tools(rig)[len(gated) :]
        assert not deferred_names(plain[0])
        assert max(map(schemas_billed, gated)) <= 0.4 * schemas_billed(plain[0])

        rig.run(*OPENCODE, f"{TASK} Be exact.")
        later = deferred_names(with_tools(rig)[-1])
        assert later
        assert WANTED not in later, "a tool that this user has called stays"


def test_opencode_drops_the_providers_own_search(tmp_path):
    """Which is why it gets `load_tools` instead."""

    def offer_a_search(request):
        for tool in request.body["tools"]:
            tool["defer_loading"] = tool["name"] == "glob"
        request.body["tools"].append(
            {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
        )
        return search.then("glob", Call("glob", {"pattern": "*.py"}))

    with Rig("opencode", tmp_path, check=False) as rig:
        search = ToolSearch(rig.provider)
        rig.provider.script = [offer_a_search, Say()]
        rig.run(*OPENCODE, TASK, options=["--observe"], status=None)
        assert "did not come back as it was sent" in "".join(rig.provider.refusals)


@pytest.mark.parametrize("own_search", ["true", "false"])
def test_claude_code_sends_searches_back(tmp_path, own_search):
    with Rig("claude", tmp_path) as rig:
        search = ToolSearch(rig.provider)
        rig.provider.script = [search.then("ReportFindings", Call("ReportFindings", {"findings": []})), Say()]
        environment = {"ENABLE_TOOL_SEARCH": own_search}
        rig.run("-p", TASK, env=environment)
        rig.run("--continue", "-p", "Thanks.", env=environment)
        first, second, resumed = with_tools(rig)
        assert "ReportFindings" in deferred_names(first)
        assert not {"Bash", "Read", "Edit", "Agent", "Skill", "ToolSearch"} & set(deferred_names(first))
        assert "No such tool" not in second.results[-1]
        assert "tool_search_tool_result" in resumed.text


def test_claude_code_keeps_its_tools_through_its_compactions(tmp_path):
    # The stand-in refuses the thinking that is kept after a summary, and Claude Code then drops it.
    with Rig("claude", tmp_path, check=False) as rig:
        step, summary = Call("Bash", {"command": "true"}), Say("<summary>So far.</summary>")
        large = Call("Bash", {"command": "true"}, usage=Usage(read=900_000))
        rig.provider.queue += [step, step, large, summary, step, Say(), Say("<summary>All.</summary>")]
        rig.run("-p", TASK, "--allowedTools=Bash")
        rig.run("--continue", "-p", "/compact")
        rig.run("--continue", "-p", "Thanks.")
        first, *later = with_tools(rig)
        assert deferred_names(first)
        assert [one.headers.get("x-claude-code-compaction") for one in later].count("auto") == 1
        assert TASK not in later[-1].text
        assert all(one.tools == first.tools for one in later)


def test_claude_code_is_left_alone_where_betas_are_off(tmp_path):
    with Rig("claude", tmp_path) as rig:
        rig.run("-p", TASK, env={"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"})
        (request,) = with_tools(rig)
        assert "defer_loading" not in json.dumps(request.body["tools"])


def test_oh_my_pi_sends_searches_back(tmp_path):
    with Rig("omp", tmp_path) as rig:
        search = ToolSearch(rig.provider)
        rig.provider.script = [search.then("hub", Call("hub", {"op": "list", "i": "list"})), Say()]
        arguments = ["--model", "anthropic/claude-sonnet-4-5", "-p"]
        rig.run(*arguments, TASK)
        rig.run(*arguments, "--continue", "Thanks.")
        first, second, resumed = with_tools(rig)
        assert "hub" in deferred_names(first)
        assert second.results
        assert "tool_search_tool_result" in resumed.text
