"""The `airflow.*` import names, pointing at the SDK."""
