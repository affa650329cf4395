"""Decide what to change in a request, and keep those changes stable. Start reading at engine.py."""
