"""Shorten and recover one result with real processes, in a scratch home, so that no record is touched."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.core.references import REF_PATTERN
from scrimp.daemon import control
from scrimp.daemon.start import SCRIMP_COMMAND, last_line, shim_command

_LOG = "".join(f"tests/test_rates.py::test_tier_{number} PASSED\n" for number in range(300)) + "300 passed\n"
_EVENT = {"kind": "tool_result", "tool": "bash", "arguments": {"command": "pytest -v"}, "text": _LOG}
_FIX = "install scrimp again"


def rehearse() -> tuple[int, int]:
    """The sizes of the result and of its short form."""
    with tempfile.TemporaryDirectory(prefix="scrimp-") as folder:
        home = Path(folder)
        try:
            _run([*SCRIMP_COMMAND, "hook", "--start", "--home", folder])
            event = json.dumps(_EVENT | {"expand_tool": "expand"})
            shown = json.loads(_run(shim_command("doctor", home), event) or "{}").get("shown", "")
        finally:
            if proxy := control.running_proxy(home):
                control.stop(proxy)
        if not (ref := re.search(REF_PATTERN, shown)):
            raise ScrimpError(f"a hook did not shorten a test log ({last_line(home / 'proxy.log')}); {_FIX}")
        if _run([*SCRIMP_COMMAND, "expand", ref[0], "--home", folder]) != _LOG:
            raise ScrimpError(f"`scrimp expand` did not give the original back; {_FIX}")
    return len(_LOG), len(shown.encode())


def _run(command: Sequence[str], sent: str = "") -> str:
    """Without the user's variables, which may name the real store."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SCRIMP_")}
    done = subprocess.run(
        command,
        input=sent,
        env=environment | {"SCRIMP_PORT": "0"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].removeprefix("scrimp: ")
        raise ScrimpError(f"{cause}; {_FIX}")
    return done.stdout
