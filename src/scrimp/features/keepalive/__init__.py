"""Keep the provider's cache warm through a pause, where that pays."""
