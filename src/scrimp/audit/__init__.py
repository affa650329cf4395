"""Spend from transcripts and stored bodies: each provider call once, however often it is logged."""
