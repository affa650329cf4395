"""Read the transcripts that agents keep of their sessions.

`files` finds and opens them, one module for each format turns their rows into `events`, and `rebuild` turns
those into the requests that the agent would have sent.
"""
