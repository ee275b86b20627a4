"""The examples that are not compared in the ordinary way, each with its reason."""

LEFT_OUT = {
    "example_hitl_operator": "needs human input",
    "example_hitl_request_input": "needs human input",
    "example_kubernetes_executor": "needs Kubernetes",
    "example_local_kubernetes_executor": "needs Kubernetes",
    "example_subdag_operator": "needs SubDAGs",
    "example_subdag_operator.section-1": "needs SubDAGs",
    "example_subdag_operator.section-2": "needs SubDAGs",
}

STRUCTURE_ONLY = {
    "example_asset_sensor": "waits a week for events that no example sends",
    "example_branch_operator": "branches at random, and installs from PyPI",
    "example_branch_python_operator_decorator": "branches at random, and installs from PyPI",
    "example_dag_decorator": "needs the internet",
    "example_python_decorator": "installs from PyPI",
    "example_python_operator": "installs from PyPI",
    "example_retry_policy": "needs the internet",
    "tutorial_objectstorage": "needs the internet",
    "tutorial_taskflow_api_virtualenv": "installs from PyPI",
}

MUST_SUCCEED = {
    "example_external_task": "it waits for a DAG that it triggers, which dag.test() never runs",
    "example_task_state_store_async": "dag.test() cannot serve an async task's state store",
    "read_asset_event": (
        "another example gives its inlet's URI a second name, for which Airflow fails the task"
    ),
}
"""Run here only. Every task must succeed."""

CLOCK_BOUND = frozenset(
    {"example_branch_datetime_operator_2", "example_sensors", "example_weekday_branch_operator"}
)
"""These look at the hour or the weekday, so Airflow's answer is kept only for the same hour."""

PASSED_OVER = {
    "remove_file": (
        "in example_sensors; dag.test() runs one task at a time, so it may remove the file after "
        "it is made, and the sensor then waits for ever"
    ),
    "timeout_after_second_date_in_the_future_async": (
        "in example_sensors; Airflow ignores its one-second time-out and waits an hour, "
        "while Headwater obeys it"
    ),
}
"""Tasks that both sides mark as successful without running them."""

RUN_CONF = {"example_params_ui_tutorial": {"required_field": "a given value"}}
"""For examples that cannot be triggered without a value."""
