"""Looking after a home: what `status`, `doctor` and `purge` do."""
