"""One module for each workload, found by being here.

The first line of its docstring is its title, and `SYSTEMS` says where it can run. Its
`measure(trial)` is called once for each of those, and yields `Figure`s. One that runs on Airflow
begins its DAG files with `PRELUDE`, and uses only what every `Project` has.
"""
