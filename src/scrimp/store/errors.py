"""What can go wrong with the store."""

from scrimp.core.errors import ScrimpError


class StoreError(ScrimpError):
    """The store cannot be read or written just now."""


class DiskFullError(StoreError):
    """The disk that holds the SQLite file has no room."""


class BadRowError(StoreError):
    """The store refuses these values, so trying again will not help."""


class MissingStoreError(ScrimpError):
    """A store that must exist does not."""


class NewerSchemaError(ScrimpError):
    """A later release has migrated the store."""
