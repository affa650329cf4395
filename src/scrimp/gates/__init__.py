"""Checks on what an agent is about to do. They do no I/O: callers pass in the facts."""
