from support.scratch_user import home, say  # noqa: F401
