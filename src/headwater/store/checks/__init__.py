"""Audits of a snapshot of the store. Each is a query for the rows that must not exist."""
