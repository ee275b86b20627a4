"""One module for each workload, found by being here.

The first line of its docstring is its title. Its `measure(folder, scale)` yields `Figure`s.
"""
