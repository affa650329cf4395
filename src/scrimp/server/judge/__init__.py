"""The judge's HTTP API: a drop-in for System One, with the routes of its local peers."""
