import pytest

from headwater import DAG, BaseOperator, Param
from headwater.sdk.exceptions import ParamValidationError
from headwater.sdk.params import params_for
from tests.support.graphs import airflow_config


@pytest.fixture
def task():
    params = {"size": Param(1, type="integer", maximum=5), "a": "dag", "b": "dag", "c": "dag"}
    with DAG("d", params=params):
        return BaseOperator(task_id="t", params={"b": "task", "c": "task", "size": 2})


def test_conf_beats_the_task_which_beats_the_dag(task):
    params = params_for(task.dag, task, {"c": "conf", "new": 1})
    assert params == {"size": 2, "a": "dag", "b": "task", "c": "conf", "new": 1}
    assert task.dag.params.dump() == {"size": 1, "a": "dag", "b": "dag", "c": "dag"}


def test_conf_is_checked_against_the_schema(task):
    with pytest.raises(ParamValidationError, match="Param 'size' is not valid: 9 is greater"):
        params_for(task.dag, None, {"size": 9})


def test_a_project_can_keep_conf_out_of_params(task):
    with airflow_config(core={"dag_run_conf_overrides_params": "False"}):
        assert params_for(task.dag, None, {"a": "conf"})["a"] == "dag"


def test_a_param_without_a_default_needs_conf():
    dag = DAG("d", params={"who": Param(type="string")})
    assert params_for(dag, None, {"who": "me"}) == {"who": "me"}
    with pytest.raises(ParamValidationError, match="'who' is not valid: it has no value"):
        params_for(dag, None, {})
