"""Shorter forms of a tool result. Pure: text in, folds and renderings out.

`intent` says what a call was for, and `reading` parses its result. `repeats` and `prefixes` find what can go
without loss, and `noise` what nobody wants back. `envelope` renders the result with the chosen folds.
"""
