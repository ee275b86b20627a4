"""Triggers: what a deferred task or a watched asset waits for."""
