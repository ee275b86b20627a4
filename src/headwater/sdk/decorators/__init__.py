"""Decorators that turn functions into tasks and task groups."""
