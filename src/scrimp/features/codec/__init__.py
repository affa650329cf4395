"""The `codec` slot: shorten each tool result before it is first sent."""
