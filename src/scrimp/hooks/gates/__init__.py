"""The checks that run in hooks beside the guard. Each has a mode in the `[gates]` settings.

To add one, write a `check_*` function in checks.py, and give it a handler in hooks/handlers.py, a phrase in
hooks/sessions.py, a setting, and a baseline in bench/gates.py.
"""
