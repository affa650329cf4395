"""What a host is asked: which files must change, to hold scrimp's hooks or to be rid of them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from scrimp.core.errors import ScrimpError
from scrimp.core.home import write_private
from scrimp.core.hooks import INSTALLED, EventKind
from scrimp.core.settings import load_settings
from scrimp.daemon.lifecycle import SCRIMP_COMMAND, shim_command


@dataclass(frozen=True, slots=True)
class Target:
    home: Path
    project: Path | None = None  # None is the user's own scope
    judge: bool | None = None  # None leaves it to the settings

    @property
    def wants_judge(self) -> bool:
        return load_settings(self.home).gates.wants_judge if self.judge is None else self.judge

    @property
    def scope(self) -> str:
        return "project" if self.project else "user"

    @property
    def mcp_command(self) -> list[str]:
        return [*SCRIMP_COMMAND, "mcp", "--home", str(self.home)]

    def hook_commands(self, host: str) -> dict[EventKind, list[str]]:
        shim = shim_command(host, self.home)
        return {kind: shim + ["wait"] * how.waits for kind, how in INSTALLED.items() if host in how.hosts}


@dataclass(frozen=True, slots=True)
class Change:
    """None stands for no file."""

    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def verb(self) -> str:
        return "create" if self.before is None else "remove" if self.after is None else "update"

    def make(self) -> None:
        """A link stays a link, and a file keeps its mode."""
        try:
            if read_if_there(self.path) != self.before:
                raise ScrimpError(f"{self.path} changed just now; run the command again")
            if self.after is None:
                self.path.unlink()
                return
            real = self.path.resolve()
            mode = 0o600 if self.before is None else real.stat().st_mode
            write_private(real, self.after)
            real.chmod(mode)
        except OSError as error:
            raise ScrimpError(
                f"cannot {self.verb} {self.path} ({error.strerror}); make it writable"
            ) from error


class Host(Protocol):
    name: str  # of its command too
    title: str

    def settings_folder(self) -> Path:
        """The user's own."""

    def changes(self, target: Target, is_wanted: bool) -> list[Change]:
        """Empty where all is as wanted. Made in order, no prefix of them leaves a hook without recovery."""

    def obstacle(self, target: Target) -> str:
        """A setting of the user's that keeps the hooks from working, with its fix."""


def is_installed(host: Host, target: Target) -> bool:
    return bool(host.changes(target, is_wanted=False))


def own_file(path: Path, mark: bytes, wanted: bytes | None) -> list[Change]:
    """For a file that is wholly ours, which `mark` in it shows."""
    before = read_if_there(path)
    if before is not None and mark not in before:
        if wanted is not None:
            raise ScrimpError(f"{path} was not written by scrimp; move it away")
        return []
    return [] if before == wanted else [Change(path, before, wanted)]


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ScrimpError(f"cannot read {path} ({error.strerror}); make it readable") from error


def user_folder(variable: str, below_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / below_home).expanduser().absolute()
