"""Answer the events that agents' hooks report.

An agent runs `shim/client.py`, which sends the event to the socket in `serve`. `dispatch` parses it and calls
the functions that `handlers` lists for its kind. Those shorten a result, run the `guard`, or run the `gates`.
"""
