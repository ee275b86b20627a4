"""The published providers on Headwater: imported beside real Airflow, and run against services."""
