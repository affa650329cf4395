"""The proxy: the engine's door for HTTP."""
