"""`make compat`: compares Headwater with real Airflow on the example DAGs in Airflow's wheels."""
