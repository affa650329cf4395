from scrimp.core.errors import ScrimpError


class StoreError(ScrimpError):
    """The store cannot be read or written just now."""


class CommitUnknownError(StoreError):
    """A commit was sent and not answered, so it may have landed, or may yet land."""


class MissingStoreError(ScrimpError):
    """A store that must exist does not."""


class NewerSchemaError(ScrimpError):
    """A later release has migrated the store."""
