"""Headwater's own routes, for what Airflow's API has no words for."""
