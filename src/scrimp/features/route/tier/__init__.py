"""The tier question, and the small model that answers it."""
