"""Typed decisions: exact code first, then a local model, then an upstream if one is configured."""
