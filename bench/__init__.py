"""Benchmarks of a real `headwater up`: `python -m bench`."""
