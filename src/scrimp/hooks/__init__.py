"""The hooks' door: a Unix socket in the home, served by the proxy's process."""
