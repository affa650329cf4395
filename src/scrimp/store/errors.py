from scrimp.core.errors import ScrimpError


class StoreError(ScrimpError):
    """The store cannot be read or written just now."""


class NewerSchemaError(ScrimpError):
    """A later release has migrated the store."""
