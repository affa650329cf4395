"""`scrimp doctor --live`: check what scrimp believes against the real provider, with the user's key."""
