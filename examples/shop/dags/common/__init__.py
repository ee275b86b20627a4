"""What the example's DAG files share."""
