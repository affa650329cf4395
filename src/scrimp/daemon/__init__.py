"""Start, find and stop scrimp's background processes."""
