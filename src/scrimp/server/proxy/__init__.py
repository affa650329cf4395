"""The proxy: it runs each HTTP request through the engine, and relays it to its provider."""
