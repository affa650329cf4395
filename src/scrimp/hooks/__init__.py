"""Answer the events that agents' hooks report.

An agent runs `shim/client.py`, which sends the event to the socket in `serve`. `dispatch` parses it and calls
the functions that `handlers` lists for its kind. Those shorten a result, run the `guard`, or run the `gates`.

To answer a new kind of event, add it to core/hooks.py and `handlers`, and translate it for each agent in
agents/claude/hook_format.py and agents/hosts/clients.
"""
