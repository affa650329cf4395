"""Coding agents: launching them through the proxy, hooking them, and reading their transcripts."""
