"""Random DAGs, run on real Airflow and on Headwater to compare the states that they end in."""
