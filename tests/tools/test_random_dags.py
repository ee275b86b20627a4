"""A few generated DAGs, against the states that Airflow 3.4.0 gave them."""

import pytest

from tools.random_dags.engines import Outcome, differences, place_name, run_on_headwater
from tools.random_dags.sources import dag_source

ON_AIRFLOW = {
    "random_1_0165": (
        "success",
        {
            "success": "group_4.circuit_4[0] group_4.work_5[1] items setup_0 teardown_2 work_7",
            "failed": "group_4.circuit_4[1] work_1",
            "skipped": "group_4.work_5[0] source_8 work_10 work_9",
            "upstream_failed": "work_6",
        },
    ),
    "random_1_0020": (
        "failed",
        {
            "upstream_failed": "branch_10 work_11 work_13",
            "success": (
                "group_2.branch_2[0] group_2.branch_2[1] group_2.circuit_3[0] group_2.work_4[0] "
                "items setup_6 setup_7 work_0 work_8"
            ),
            "skipped": "group_2.circuit_3[1] group_2.work_4[1] teardown_9 work_12",
            "failed": "work_5",
        },
    ),
    "random_1_0121": (
        "failed",
        {
            "success": (
                "branch_5 loop_2.__loop_gate#1 loop_2.work_2#1 loop_2.work_2#2 loop_2.work_3#1 "
                "work_0[0] work_1 work_8"
            ),
            "upstream_failed": "loop_2.__loop_gate#2 work_6",
            "failed": "loop_2.work_3#2",
            "skipped": "work_0[1] work_4 work_7",
        },
    ),
    "random_1_0070": (
        "failed",
        {
            "success": "branch_4 circuit_9 setup_0 teardown_3 work_1 work_5 work_6 work_7",
            "skipped": "work_10 work_11 work_12",
            "failed": "work_2",
            "upstream_failed": "work_8",
        },
    ),
}


@pytest.fixture(scope="module")
def outcomes():
    return run_on_headwater({dag_id: dag_source(dag_id, 3) for dag_id in ON_AIRFLOW})


@pytest.mark.parametrize("dag_id", ON_AIRFLOW)
def test_a_generated_dag_ends_as_on_airflow(dag_id, outcomes):
    outcome = outcomes[dag_id]
    run_state, by_state = ON_AIRFLOW[dag_id]
    assert outcome.state == run_state
    assert {place_name(place): state for place, state in outcome.tasks.items()} == {
        name: state for state, names in by_state.items() for name in names.split()
    }


def test_every_kind_of_difference_is_reported():
    airflow = Outcome("failed", {("a", 0, -1): "failed", ("b", 2, 1): "skipped"})
    assert differences(airflow, airflow) == []
    assert differences(airflow, Outcome("success", {("a", 0, -1): "success"})) == [
        "the run: Airflow failed, Headwater success",
        "a: Airflow failed, Headwater success",
        "b[1]#2: Airflow skipped, Headwater absent",
    ]
