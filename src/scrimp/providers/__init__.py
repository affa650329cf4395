"""Wire formats: bytes in, views out, no I/O."""
