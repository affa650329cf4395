"""Put a request in terms that another model accepts, or find that it cannot be."""
