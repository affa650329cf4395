"""Shorter forms of a tool result. Pure: text in, folds and renderings out.

`intent` says what a call was for, and `reading` parses its result. The codecs in `folds` (guided by `focus`)
and `repeats` then propose each `fold`, and `envelope` renders those that were chosen.
"""
