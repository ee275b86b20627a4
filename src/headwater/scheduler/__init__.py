"""The loop: wake, read, decide, commit, dispatch."""
