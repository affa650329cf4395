"""`scrimp demo`: one conversation, direct and through the real proxy, with no key and no network."""
