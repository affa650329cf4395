"""Shorter forms of a tool result. Pure: text in, folds and renderings out."""
