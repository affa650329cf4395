"""Learn from conversations what was needed, and fit the models that decide."""
