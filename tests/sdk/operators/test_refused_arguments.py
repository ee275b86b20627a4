from datetime import timedelta

import pytest

from headwater.sdk import findings
from headwater.sdk.assets import Asset
from headwater.sdk.operators.datetime import BranchDateTimeOperator
from headwater.sdk.operators.empty import EmptyOperator
from headwater.sdk.operators.isolated import ExternalPythonOperator, PythonVirtualenvOperator
from headwater.sdk.operators.python import PythonOperator
from headwater.sdk.operators.trigger_dagrun import TriggerDagRunOperator
from headwater.sdk.sensors.asset import AssetEventSensor
from headwater.sdk.sensors.base import BaseSensorOperator, poke_mode_only
from headwater.sdk.sensors.external_task import ExternalTaskMarker, ExternalTaskSensor
from headwater.sdk.sensors.filesystem import FileSensor
from headwater.sdk.sensors.weekday import DayOfWeekSensor


def plain():
    return 1


def yields():
    yield 1


@poke_mode_only
class Stateful(BaseSensorOperator):
    pass


OTHER = {"external_dag_id": "other"}
EVENTS = {"asset": Asset("orders"), "partition_key": "k"}
FOLLOW = {"follow_task_ids_if_true": "a", "follow_task_ids_if_false": "b"}


@pytest.mark.parametrize(
    ("operator", "arguments", "message"),
    [
        (PythonOperator, {"python_callable": 1}, "without calling it"),
        (PythonVirtualenvOperator, {"python_callable": lambda: 1}, "with `def`"),
        (PythonVirtualenvOperator, {"python_callable": yields}, "cannot yield"),
        (PythonVirtualenvOperator, {"python_callable": plain, "python_version": 3.1}, "as text"),
        (PythonVirtualenvOperator, {"python_callable": plain, "serializer": "json"}, "cloudpickle"),
        (ExternalPythonOperator, {"python_callable": plain, "python": ""}, "needs `python`"),
        (BaseSensorOperator, {"mode": "defer"}, "'poke' or 'reschedule'"),
        (BaseSensorOperator, {"timeout": -1}, "not below zero"),
        (BaseSensorOperator, {"poke_interval": "5"}, "number of seconds"),
        (BaseSensorOperator, {"soft_fail": True, "never_fail": True}, "Keep one"),
        (Stateful, {"mode": "reschedule"}, "only in 'poke'"),
        (DayOfWeekSensor, {"week_day": "Mon"}, "in full"),
        (BranchDateTimeOperator, FOLLOW | {"target_lower": None, "target_upper": None}, "needs"),
        (ExternalTaskSensor, OTHER | {"failed_states": ["success"]}, "twice"),
        (ExternalTaskSensor, OTHER | {"allowed_states": ["skipped"]}, "DAG run, which is never"),
        (
            ExternalTaskSensor,
            OTHER | {"external_task_id": "a", "external_task_group_id": "g"},
            "external_task_id and external_task_group_id",
        ),
        (
            ExternalTaskSensor,
            OTHER | {"execution_delta": timedelta(), "execution_date_fn": plain},
            "execution_delta and execution_date_fn",
        ),
        (ExternalTaskMarker, OTHER | {"external_task_id": "a", "recursion_depth": 0}, "1 or more"),
        (TriggerDagRunOperator, {"trigger_dag_id": "d", "failed_states": ["skipped"]}, "queued"),
        (AssetEventSensor, {"asset": Asset("orders")}, "no filter"),
        (AssetEventSensor, EVENTS | {"count_policy": "exact", "limit": 1}, "limit of 2"),
    ],
)
def test_a_bad_argument_is_refused_with_its_fix(operator, arguments, message):
    with pytest.raises(Exception, match=message):
        operator(task_id="t", **arguments)


def test_an_argument_with_no_effect_is_reported():
    findings.take()

    TriggerDagRunOperator(task_id="a", trigger_dag_id="d", note="why")
    FileSensor(task_id="b", filepath="f", trigger_kwargs={"recursive": True})

    note, trigger_kwargs = findings.take()
    assert "`note`" in note.message
    assert "`trigger_kwargs`" in trigger_kwargs.message


def test_a_link_is_known_unless_it_is_templated():
    assert ExternalTaskSensor(task_id="a", external_dag_id="shop").linked_dag_id == "shop"
    assert TriggerDagRunOperator(task_id="b", trigger_dag_id="{{ params.x }}").linked_dag_id is None


def test_an_empty_operator_that_was_given_work_is_not_inert():
    class Renamed(EmptyOperator):
        pass

    class Working(EmptyOperator):
        def execute(self, context):
            return 1

    assert (Renamed.inert, Working.inert, ExternalTaskMarker.inert) == (True, False, False)
