"""A project as it lies on disk: its settings and its DAG files."""
