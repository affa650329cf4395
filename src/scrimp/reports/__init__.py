"""Where the money went, and what scrimp saved."""
