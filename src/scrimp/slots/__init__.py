"""Policies for what a request carries. Each returns priced proposals, and none does I/O."""
