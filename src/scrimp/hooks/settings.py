"""The settings of one hook call: the files as they stand now, and the call's own variables."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from scrimp.core.settings import USER_FILE, Loaded, load_valid_settings
from scrimp.core.text import sanitize


def settings_for(home: Path, folder: str, variables: Mapping[str, str]) -> Loaded:
    """No variable weakens the guard: the file that set it may be gone, so its origin is never certain."""
    refused = [name for name, value in variables.items() if value and _weakens_guard(name, value)]
    allowed = {name: value for name, value in variables.items() if name not in refused}
    loaded = load_valid_settings(home, project=Path(folder) if folder else None, environment=allowed)
    loaded.problems.extend(f"{name}: only your own {USER_FILE} can relax the guard" for name in refused)
    return loaded


def notice_of(loaded: Loaded) -> str:
    """Tell the user what the hooks ignore."""
    return "\n".join(
        f"scrimp's hooks ignore this: {sanitize(problem, 400)}" for problem in loaded.problems[:3]
    )


def _weakens_guard(name: str, value: str) -> bool:
    if name == "SCRIMP_GATES_GUARD":
        return value.strip().lower() != "apply"
    return name.startswith("SCRIMP_GUARD_")
