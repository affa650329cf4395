"""The command line. Each command parses, calls and prints, and its module is imported only when it runs."""
