"""The trap and its cures on a real scheduler, which is killed in the middle of a cascade."""

SHOP = """
    import datetime
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import DAG, Asset
    from evidence import consume

    orders, totals = Asset("test://shop/orders"), Asset("test://shop/totals")
    first, last = datetime.datetime(2024, 3, 1), datetime.datetime(2024, 3, 2)

    with DAG("load", schedule="@daily", start_date=first, end_date=last, catchup=True):
        PythonOperator(task_id="work", python_callable=consume, outlets=[orders], retries=1,
                       retry_delay=datetime.timedelta())
    with DAG("total", schedule=[orders]):
        PythonOperator(task_id="work", python_callable=consume, outlets=[totals])
    with DAG("report", schedule=[totals]):
        TriggerDagRunOperator(task_id="work", trigger_dag_id="mail")
    with DAG("mail", schedule=None):
        PythonOperator(task_id="work", python_callable=consume)
"""


def test_quiet_cascade_and_replay_spare_consumers_needless_runs(own_on_both):
    stage = own_on_both

    def clear(date, *flags):
        return stage.command("tasks", "clear", "load", "--run", date, *flags)

    def settled():
        """How often each run of the two consumers has been run again."""
        for dag_id in ("load", "total", "report", "mail"):
            stage.settle(dag_id)
        query = (
            "SELECT clear_number FROM dag_run WHERE dag_id = :d AND state = 'success' ORDER BY id"
        )
        return [sorted(n for (n,) in stage.sql(query, d=each)) for each in ("total", "report")]

    stage.write("shop.py", SHOP)
    stage.start()
    stage.wait_for_runs("mail", "success", "success")
    steps = stage.command("trace", "mail")["upstream"]
    assert [each["dag_id"] for each in steps if each["kind"] == "run"] == [
        "mail",
        "report",
        "total",
        "load",
    ]

    clear("2024-03-01")
    assert settled() == [[0, 0, 0]] * 2
    clear("2024-03-01", "--quiet")
    assert settled() == [[0, 0, 0]] * 2

    stage.hold("load")
    plan = clear("2024-03-02", "--cascade")
    assert [each["dag_id"] for each in plan["cascade"]] == ["total", "report"]
    stage.wait_for_notes("load", 5)
    stage.server.kill()
    why = stage.command("why", "report")
    assert [each["dag_id"] for each in why["causes"][:3]] == ["report", "total", "load"]
    assert "in a cascade it follows run" in why["reason"]
    assert stage.command("why", "total", "--data-date", "2024-03-02")["code"] == "gated"
    stage.start()
    stage.wait_for_notes("load", 6)
    assert "queued" in stage.run_states("total")
    stage.release("load")
    assert settled() == [[0, 0, 1]] * 2

    sent = stage.command("events", "replay", "total", "--dropped", "--reason", "quiet")["events"]
    assert [each["data_date"] for each in sent] == ["2024-03-01"]
    stage.sync()
    assert settled() == [[0, 0, 0, 1]] * 2
