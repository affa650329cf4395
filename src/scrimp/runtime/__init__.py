"""Builds the working parts from settings and plugins."""
