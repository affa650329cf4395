"""Replays conversations through a proxy and prices the result. docs/benchmarks.md gives the method."""
