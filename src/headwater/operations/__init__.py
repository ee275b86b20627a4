"""The use cases that the command line, the API and running tasks share."""
