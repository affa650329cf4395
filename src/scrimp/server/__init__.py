"""The servers: the proxy, the judge's API and the MCP tools."""
