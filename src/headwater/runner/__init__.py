"""The processes that load DAG files and run tasks, callbacks and triggers."""
