"""Which model answers a user turn: the tier question, the policy, and fitting a request to the target."""
