"""What is particular to each provider: its wire formats, its cache, its models and its prices."""
