"""The hook client. It stands outside the layers, and imports only the standard library."""
