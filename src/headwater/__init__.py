"""Headwater: a data-aware scheduler, compatible with Airflow DAG files."""
