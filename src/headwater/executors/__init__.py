"""Starting and watching the processes that run user code."""
