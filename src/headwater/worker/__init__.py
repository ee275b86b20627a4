"""A worker: it takes tokens from the broker, runs their attempts and reports to a server."""
