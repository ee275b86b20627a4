"""Keeps a store of each format as text, for the tests to open ever after."""
