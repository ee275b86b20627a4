"""HTTP routes: each turns a request into one operation."""
