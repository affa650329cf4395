"""Give the programs that an agent runs the user's own variables, in place of those that wire the agent."""

from __future__ import annotations

from collections.abc import Mapping

SCRIPT = "restore.sh"
# The plugins for oh-my-pi and OpenCode read these two as well.
_NAMES = "SCRIMP_RESTORE"
SAVED_PREFIX = "SCRIMP_OWN_"


def saved_variables(own: Mapping[str, str | None]) -> dict[str, str]:
    """Return the variables that carry the user's values, which may be keys and so go into no file."""
    return {_NAMES: " ".join(own)} | {
        SAVED_PREFIX + name: value for name, value in own.items() if value is not None
    }


def restore_script(own: Mapping[str, str | None], hook: str) -> str:
    """Return lines for the agent's shell to source. None in `own` means that the variable was not set.

    `hook` names the variable through which the shell finds this script. The user's script there runs too.
    """
    lines = [
        f"unset {name}"
        if value is None
        else f'export {name}="${SAVED_PREFIX}{name}"; unset {SAVED_PREFIX}{name}'
        for name, value in own.items()
    ]
    if own.get(hook):
        lines.append(f'if [ -f "${hook}" ]; then . "${hook}"; fi')
    # A bash script that starts Gemini CLI reads BASH_ENV too, and must leave the wiring as it is.
    only_in_a_tool = ' && [ -n "${GEMINI_CLI-}" ]' if hook == "BASH_ENV" else ""
    return "\n".join([f'if [ -n "${{{_NAMES}-}}" ]{only_in_a_tool}; then', f"unset {_NAMES}", *lines, "fi\n"])
