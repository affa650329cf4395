"""The console script. A model waits on every `scrimp expand`, so its plain form loads no parser."""

import contextlib
import sys


def main() -> None:
    if sys.argv[1:2] == ["expand"] and _expanded(sys.argv[2:]):
        return
    from scrimp.cli.app import main as full

    full(prog_name="scrimp")


def _expanded(arguments: list[str]) -> bool:
    """Answer `expand REF [--home DIR]`. Any other form, and any error, is left to the full command."""
    from pathlib import Path

    from scrimp.core.errors import ScrimpError
    from scrimp.core.home import LOCAL_USER, find_home
    from scrimp.core.references import Reference
    from scrimp.core.text import to_bytes
    from scrimp.store.vault import Vault

    match arguments:
        case [reference]:
            home = None
        case [reference, "--home", folder]:
            home = Path(folder)
        case _:
            return False
    try:
        text = Vault(find_home(home)).expand(LOCAL_USER, Reference.parse(reference))
    except ScrimpError:
        return False
    with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(to_bytes(text))
    return True
