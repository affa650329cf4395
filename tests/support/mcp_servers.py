"""Four real MCP servers, and a task in which OpenCode needs one of their tools."""

import json

from support.installs import install
from support.provider import Call, Say
from support.provider.tool_search import deferred_names, if_loaded
from support.rig import write

OPENCODE = ["run", "--model", "anthropic/claude-sonnet-5-5"]
WANTED = "memory_create_entities"
_ENTITY = {"name": "LIMIT", "entityType": "constant", "observations": ["caps the fee"]}


def give_opencode_servers(rig):
    """Returns the file in which the memory server keeps what it is told."""
    programs, memory = install("mcp-servers"), rig.user_home / "memory.jsonl"
    commands = {
        "browser": [programs / "playwright-mcp"],
        "files": [programs / "mcp-server-filesystem", rig.project],
        "github": [programs / "mcp-server-github"],
        "memory": [programs / "mcp-server-memory"],
    }
    servers = {name: {"type": "local", "command": list(map(str, one))} for name, one in commands.items()}
    servers["memory"]["environment"] = {"MEMORY_FILE_PATH": str(memory)}
    write(rig.project / "opencode.json", json.dumps({"mcp": servers}))
    return memory


def remember_the_limit(request):
    """A script: read a file, then call a tool of the memory server, loading it first if need be."""
    calls = [json.loads(block.text)[0] for block in request.blocks if block.kind == "call"]
    if not request.tools or WANTED in calls:
        return Say()
    if not calls:
        return Call("bash", {"command": "cat rates.py", "description": "read"})
    if WANTED in deferred_names(request) and "scrimp_load_tools" not in calls:
        return if_loaded(Call("scrimp_load_tools", {"query": WANTED}))
    return if_loaded(Call(WANTED, {"entities": [_ENTITY]}))
