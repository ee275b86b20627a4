"""The pytest plugin: play a folder of DAGs on a virtual clock, and assert on its runs."""
