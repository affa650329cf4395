"""The agents' own transcripts, read as one stream of events."""
