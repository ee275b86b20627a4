"""What DAG authors write: DAGs, assets, operators, sensors and decorators."""
