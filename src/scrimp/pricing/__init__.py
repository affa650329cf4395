"""Prices and model profiles, as dated data."""
