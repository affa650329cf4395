"""Types, protocols and settings that every layer shares."""
