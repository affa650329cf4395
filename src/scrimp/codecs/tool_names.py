"""Recognise the agents' tools by their whole names. A word inside another tool's name means nothing."""

from __future__ import annotations

import re

_NAMESPACE = re.compile(r".*(?:__|[./:])", re.DOTALL)


class ToolNames:
    """Names are matched without case, underscores, hyphens or a namespace such as `mcp__github__`.

    Some agents join a server's name to its tool's with one underscore. `after_server` lists the names
    that are distinct enough to be known after such a prefix too.
    """

    def __init__(self, names: str, after_server: str = "(?!)") -> None:
        self._whole = re.compile(f"{names}|{after_server}".replace("_", ""))
        self._after_server = re.compile(f"_(?:{after_server})$")

    def __contains__(self, name: str) -> bool:
        own = name[prefix.end() if (prefix := _NAMESPACE.match(name)) else 0 :].lower()
        return bool(self._whole.fullmatch(re.sub("[_-]", "", own)) or self._after_server.search(own))


READERS = ToolNames("read|view|open|cat", "(read|view|open|cat)_(text_|multiple_)?files?")
SEARCHERS = ToolNames(
    "(ast|rip)?grep|search_file_content", "grep_search|search_(files?|code)|codebase_search"
)
LISTERS = ToolNames("glob|ls|find", "list_(dir|directory|directory_with_sizes|files)")
EDITORS = ToolNames(
    "(multi|notebook|ast)?edit|write|replace|patch|insert|search_replace|write_to_file|replace_in_file"
    "|str_replace(_editor|_based_edit_tool)?|text_editor",
    "(edit|write|create)_file|apply_patch",
)
SHELLS = ToolNames(
    "bash|(local|power)?shell|exec(ute)?|terminal|(run_)?shell_command|(exec|execute|run)_command"
    "|execute_bash|run_terminal_(cmd|command)|run_in_terminal"
)
SHELL_POLLS = ToolNames("write_stdin|(bash|shell)_output|kill_(bash|shell)|wait")
INSTRUCTING = ToolNames(
    "skill(_view|_manage)?|skills_list|slash_command|workflow|(save_)?memory|codebase_investigator"
    "|(sub|spawn_|wait_|resume_|close_|interrupt_|invoke_|delegate_to_)?agent|(new_|delegate_|followup_)?task"
    "|ask(_user)?(_question)?|ask_followup_question|question|clarify|request_user_input(_async)?"
    "|update_plan|(enter|exit)_plan_mode|plan_(enter|exit)|todo(_read|_write)?|write_todos"
    "|tool_search|submit(_result)?|hub|send_(user_)?message|send_message_to_user_async",
    "(activate|use|load|get|read)_skill",
)
