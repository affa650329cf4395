"""The provider's prompt cache: why it missed, where to mark it, and how long to keep it warm."""
