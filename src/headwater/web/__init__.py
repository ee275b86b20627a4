"""The web pages: each turns a request into operations, and shows the result."""
