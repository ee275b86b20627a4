"""The HTTP server: alone, or in a process that `up` keeps running."""
