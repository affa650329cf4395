"""HTTP servers: the proxy and the judge's API."""
