"""Removing history. Rows are chosen on a snapshot, and each is judged again as it is deleted."""
