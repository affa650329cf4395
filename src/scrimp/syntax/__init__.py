"""Parsers for source files and shell scripts. Pure: text in, facts out."""
