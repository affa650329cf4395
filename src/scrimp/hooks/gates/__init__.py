"""Checks on what an agent is about to do, one module for each. They do no I/O: callers pass in the facts."""
