"""The one store."""

from __future__ import annotations

from pathlib import Path

from scrimp.core.home import prepare_home
from scrimp.store.bodies import Bodies
from scrimp.store.database import Database
from scrimp.store.decisions import Decisions
from scrimp.store.feedback import Feedback
from scrimp.store.handovers import Handovers
from scrimp.store.ledger import Ledger
from scrimp.store.pauses import Pauses
from scrimp.store.pins import Pins
from scrimp.store.reservations import Reservations
from scrimp.store.runs import Runs
from scrimp.store.shared_vault import SharedVault
from scrimp.store.team import Team
from scrimp.store.tool_uses import ToolUses
from scrimp.store.training import Training
from scrimp.store.vault import Vault

DATABASE_FILE = "scrimp.db"


def has_store(home: Path) -> bool:
    """Whether the home holds its own SQLite store. An empty file counts as none."""
    file = home / DATABASE_FILE
    return file.exists() and file.stat().st_size > 0


class Store:
    """Any method may raise `StoreError`."""

    def __init__(
        self, home: Path, url: str | None = None, *, may_create: bool = True, is_patient: bool = False
    ) -> None:
        """`is_patient` lets a query run for minutes, which suits a command but not a request."""
        self.home = prepare_home(home) if may_create else home
        location = url or (home / DATABASE_FILE if may_create or has_store(home) else None)
        self.database = Database(location, may_create=may_create or not url, is_patient=is_patient)
        self.vault = Vault(home) if self.database.is_sqlite else SharedVault(home, self.database)
        self.decisions = Decisions(self.database)
        self.pins = Pins(self.database)
        self.ledger = Ledger(self.database)
        self.bodies = Bodies(self.database)
        self.pauses = Pauses(self.database)
        self.reservations = Reservations(self.database)
        self.runs = Runs(self.database)
        self.team = Team(self.database)
        self.handovers = Handovers(self.database)
        self.tool_uses = ToolUses(self.database)
        self.feedback = Feedback(self.database)
        self.training = Training(self.database)

    def close(self) -> None:
        self.database.close()
