"""The beginning of a DAG file that loads unchanged on Headwater, Airflow 2 and Airflow 3."""

PRELUDE = """\
import datetime, os, time
try:
    from airflow.sdk import DAG, Asset
    from airflow.providers.standard.operators.python import PythonOperator
except ImportError:
    from airflow import DAG, Dataset as Asset
    from airflow.operators.python import PythonOperator

def stamp(label, seconds=0):
    began = time.time()
    if seconds:
        time.sleep(seconds)
    with open(os.environ["STAMPS"], "a") as stamps:
        stamps.write(f"{label} {began} {time.time()}\\n")

def dag(dag_id, schedule=None, **more):
    start = datetime.datetime(2024, 1, 1)
    return DAG(dag_id, schedule=schedule, start_date=start, catchup=False, **more)

def stamping(label, seconds=0, **more):
    return PythonOperator(task_id=label, python_callable=stamp, op_args=[label, seconds], **more)

"""
