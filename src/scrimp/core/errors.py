"""Errors that are shown to a person."""


class ScrimpError(Exception):
    """Its message is one line that names the cause and the fix."""
