"""The doctor's checks. Each does the thing, and raises an error that names the fix."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scrimp import __version__
from scrimp.agents import hosts
from scrimp.cli.hosts import installed
from scrimp.cli.self_test import rehearse
from scrimp.core.errors import ScrimpError
from scrimp.core.features import parse_features
from scrimp.core.home import prepare_home
from scrimp.core.runs import LOCAL_USER
from scrimp.core.settings import load_settings
from scrimp.daemon import control, files
from scrimp.features.route.resolver import catalogue_of
from scrimp.store.errors import StoreError
from scrimp.store.examine import examine
from scrimp.store.store import DATABASE_FILE
from scrimp.store.vault import Vault

Said = Iterator[tuple[str, str]]  # a state and its detail
_LOSS = "conversations edited so far are then sent whole again when resumed; originals stay readable"


class Finding(NamedTuple):
    check: str
    state: str  # ok, warn or FAIL
    detail: str


def run_checks(home: Path, store: str | None) -> Iterator[Finding]:
    checks: dict[str, Callable[[Path], Said]] = {
        "home": _home,
        "settings": _settings,
        "store": partial(_store, store),
        "proxy": _proxy,
        "rehearsal": _rehearsal,
        **{name: partial(_hooks, name) for name in hosts.ALL},
    }
    for name, check in checks.items():
        try:
            yield from (Finding(name, *said) for said in check(home))
        except (ScrimpError, OSError) as error:
            yield Finding(name, "FAIL", str(error))


def _home(home: Path) -> Said:
    if not os.path.lexists(home):
        parent = next(folder for folder in home.parents if os.path.lexists(folder))
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise ScrimpError(f"cannot write to {parent}; choose another folder with --home")
        yield "ok", f"none yet; the first use makes {home}"
        return
    if os.name == "posix" and prepare_home(home).stat().st_mode & 0o077:
        yield "warn", f"other users can look into it; run `chmod 700 {shlex.quote(str(home))}`"
    yield "ok", f"wrote a file in {prepare_home(home)}"


def _settings(home: Path) -> Said:
    settings = load_settings(home, project=Path.cwd())
    parse_features(settings.apply or ())
    catalogue_of(settings.route)
    yield "ok", "every file and variable parses"
    if files.pause_file(home).exists():
        yield "warn", "scrimp is paused; `scrimp resume` ends that"


def _store(flag: str | None, home: Path) -> Said:
    try:
        url = load_settings(home, {"store": flag}).store
    except ScrimpError:
        yield "warn", "not checked; mend the settings first"
        return
    if not (store := control.existing_store(home, url)):
        if Vault(home).was_ever_used:
            lost = f"{home / DATABASE_FILE} is missing or empty, though this home has made edits"
            raise ScrimpError(f"{lost}; restore it, or name your store with --store. Or carry on: {_LOSS}")
        yield "ok", "none yet; the first request or hook call makes it"
        return
    with closing(store):
        try:
            found = examine(store, LOCAL_USER)
        except StoreError as error:
            raise ScrimpError(
                f"{error}; {_way_out(str(store.database.name), store.database.is_sqlite, error)}"
            ) from error
        yield "ok", f"took the write lock; read {found.pins:,} pins and {found.originals:,} originals"
        if found.lost:
            lost = f"{len(found.lost):,} originals are missing or damaged, such as {found.lost[0]}"
            yield "FAIL", f"{lost}; restore them from a backup, or have the agent run those tools again"
        if found.unclaimed and not found.originals:
            cause = (
                f"it knows none of this home's {found.unclaimed:,} originals, so it may have been replaced"
            )
            yield "warn", f"{cause}; restore the old store or name it with --store. Or carry on: {_LOSS}"
        yield from _alarms(control.ledger_alarms(store))


def _way_out(name: str, is_sqlite: bool, error: StoreError) -> str:
    if not is_sqlite:
        return "check that the server is up and the URL is right, or restore the database from a backup"
    if "locked" in str(error):
        return "end the program that holds it, and try again"
    if not any(word in str(error) for word in ("damaged", "malformed", "not a database")):
        return "check the file's permissions and the free space on its disk"
    file, aside = shlex.quote(name), shlex.quote(f"{name}.damaged")
    # Some builds of sqlite3 have no working `.recover`. A dump that met damage ends in a ROLLBACK.
    dump = f"sqlite3 {aside} 'PRAGMA writable_schema=ON' .dump | sed 's/^ROLLBACK;.*/COMMIT;/'"
    return (
        f"it was left as it is. Run `scrimp stop`, move it (with any -wal and -shm file) to {aside}, and "
        f"save what can be read with `{dump} | sqlite3 {file}`. Or only move it: {_LOSS}"
    )


def _proxy(home: Path) -> Said:
    proxy = control.running_proxy(home)
    yield from _alarms(control.proxy_alarms(proxy))
    if proxy is None:
        yield "ok", "not running; `scrimp run` and hooks start it"
    elif proxy.health:
        yield "ok", f"answered on port {proxy.port}"
        if proxy.health["version"] != __version__:
            yield "warn", f"it is still version {proxy.health['version']}; run `scrimp stop`"
        if sys.platform != "win32":
            _knock(home)
            yield "ok", "answered on its hook socket"


def _knock(home: Path) -> None:
    from scrimp.shim.client import ask  # it does not import on Windows

    try:
        with chdir(home):  # `ask` moves there, and does not come back
            ask("doctor", str(home), b'{"kind": "session_start"}')
    except OSError as error:
        raise ScrimpError(f"its hook socket does not answer ({error}); run `scrimp stop`") from error


def _rehearsal(home: Path) -> Said:
    if sys.platform != "win32":
        before, after = rehearse()
        yield "ok", f"a scratch proxy cut a log from {before:,} to {after:,} bytes, and gave it back exactly"


def _hooks(name: str, home: Path) -> Said:
    found = list(installed(home, name))
    for host, target in found:
        if host.changes(target, is_wanted=True):
            setup = f"scrimp setup {name} --scope {target.scope} {files.home_option(home)}".strip()
            yield "FAIL", f"its {target.scope} hooks are not those of this scrimp and home; run `{setup}`"
        elif obstacle := host.obstacle(target):
            yield "FAIL", obstacle
        else:
            yield "ok", f"its {target.scope} hooks are in place, and run the client that the rehearsal ran"
    if not found:
        yield "ok", f"no hooks; `scrimp setup {name}` adds them"


def _alarms(alarms: list[control.Alarm]) -> Said:
    return (("FAIL" if alarm.is_grave else "warn", alarm.text) for alarm in alarms)
