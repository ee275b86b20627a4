"""Wiring of the parts for each way of running Headwater."""
