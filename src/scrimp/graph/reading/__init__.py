"""From a folder to documents: which files count, and what is taken from each."""
