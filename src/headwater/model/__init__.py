"""Frozen data: definitions, states, records and messages."""
