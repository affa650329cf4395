"""The local backend: trained heads, zero-shot choices and entailment, and where each is blind."""
