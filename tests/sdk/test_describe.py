import inspect
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pendulum
import pytest

from headwater import DAG, Asset, BaseOperator, Label, Param, TaskGroup, dag, task, task_group
from headwater.model import definitions as data
from headwater.model.assets import ByUri
from headwater.model.dialects import Dialect
from headwater.sdk.deadlines import (
    BaseDeadlineReference,
    DeadlineAlert,
    DeadlineReference,
    SyncCallback,
)
from headwater.sdk.exceptions import AirflowDagCycleException, AirflowDagInconsistent
from headwater.sdk.operators.empty import EmptyOperator
from headwater.sdk.weights import PriorityWeightStrategy
from tests.support.graphs import airflow_config, described, findings_of, tasks_of

JANUARY = datetime(2024, 1, 1, tzinfo=UTC)


@task
def step(x=None, y=None):
    return x


@task_group
def nest(x):
    task_group(group_id="inner")(lambda y: step(y)).expand(y=step(x))


def this_line():
    return inspect.currentframe().f_back.f_lineno


def test_both_generations_spellings_mean_the_same():
    old = DAG("d", schedule_interval="@daily", concurrency=3, fail_stop=True, start_date=JANUARY)
    new = DAG("d", schedule="@daily", max_active_tasks=3, fail_fast=True, start_date=JANUARY)
    for definition in (described(old), described(new)):
        assert (definition.max_active_tasks, definition.fail_fast) == (3, True)
    assert described(old).schedule == described(new).schedule


def test_defaults_follow_the_dialect():
    made = DAG("d", start_date=JANUARY)
    assert described(made, Dialect.V2).schedule.catchup_clock
    assert (made.schedule_interval, made.catchup) == (timedelta(days=1), True)
    assert described(made, Dialect.V3_4).schedule.timetable is None
    assert (made.schedule, made.catchup) == (None, False)


def test_defaults_follow_the_airflow_configuration():
    core = {
        "max_active_runs_per_dag": "2",
        "max_active_tasks_per_dag": "5",
        "max_task_retry_delay": "600",
    }
    with airflow_config(core=core), DAG("d") as made:
        BaseOperator(task_id="t", retries=1, retry_exponential_backoff=True)
        definition = described(made)
    assert (definition.max_active_runs, definition.max_active_tasks) == (2, 5)
    assert definition.tasks[0].retries == data.Retries(
        1, timedelta(minutes=5), 2.0, timedelta(minutes=10)
    )


def test_the_start_date_gives_the_zone_also_from_default_args():
    start = pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo")
    schedule = described(DAG("d", schedule="@daily", default_args={"start_date": start})).schedule
    assert (schedule.zone, schedule.start_date) == ("Asia/Tokyo", start)


def test_the_clock_starts_with_the_earliest_task():
    with DAG("d", schedule="@daily") as made:
        BaseOperator(task_id="late", start_date=JANUARY + timedelta(days=9))
        BaseOperator(task_id="early", start_date=JANUARY)
    assert described(made).schedule.start_date == JANUARY


def test_a_dag_function_s_parameters_are_params():
    @dag(params={"other": Param(1, type="integer")})
    def report(day="monday"):
        """What it does."""
        return step(day)

    definition = described(report("friday"))
    assert (definition.dag_id, definition.doc) == ("report", "What it does.")
    assert {param.name: param.default for param in definition.params} == {
        "other": 1,
        "day": "friday",
    }
    assert definition.tasks[0].is_result


def test_widths():
    with DAG("d") as made:
        a, b = step.override(task_id="a")(), step.override(task_id="b")()
        step.override(task_id="fixed").expand(x=[1, 2], y={"k": 1, "l": 2, "m": 3})
        step.override(task_id="mixed").expand(x=a.map(str), y=[1, 2])
        step.override(task_id="zipped").expand(x=a.zip(b, fillvalue=0))
        step.override(task_id="rows").expand_kwargs(a.concat(b))
        task_group(group_id="g")(lambda x: step(x)).expand(x=a)
    tasks, of_a, of_b = tasks_of(made), data.ResultWidth("a"), data.ResultWidth("b")
    assert tasks["fixed"].width == data.FixedWidth(6)
    assert tasks["mixed"].width == data.ProductWidth((of_a, data.FixedWidth(2)))
    assert tasks["zipped"].width == data.ZipWidth((of_a, of_b), longest=True)
    assert tasks["rows"].width == data.SumWidth((of_a, of_b))
    assert (tasks["g.step"].width, described(made).groups[0].width) == (None, of_a)


def test_priorities_add_up_each_reachable_task_once():
    chance = random.Random(5)
    with DAG("d") as made:
        for number in range(60):
            rule = chance.choice(["downstream", "upstream", "absolute"])
            earlier = chance.sample(made.tasks, min(number, chance.randint(0, 3)))
            weight = chance.randint(-2, 5)
            earlier >> BaseOperator(task_id=f"t{number}", priority_weight=weight, weight_rule=rule)
    definitions = tasks_of(made)
    for each in made.tasks:
        rule = each.weight_rule
        others = [] if rule == "absolute" else each.get_flat_relatives(rule == "upstream")
        assert definitions[each.task_id].priority == sum(t.priority_weight for t in [each, *others])
        assert definitions[each.task_id].urgency == max(t.priority_weight for t in [each, *others])


def test_a_weight_strategy_is_asked_about_the_first_try():
    class Fading(PriorityWeightStrategy):
        def get_weight(self, ti):
            return 10 - ti.try_number

    with DAG("faded") as made:
        BaseOperator(task_id="t", weight_rule=Fading())
    assert tasks_of(made)["t"].priority == 9
    assert "weight_rule" in findings_of(made)[0].message


def test_only_a_task_that_does_nothing_is_inert():
    class Renamed(EmptyOperator):
        pass

    class Busy(EmptyOperator):
        def execute(self, context):
            return 1

    with DAG("d") as made:
        Renamed(task_id="renamed", outlets=Asset("s3://b/k/"))
        Busy(task_id="busy")
        EmptyOperator(task_id="called", on_success_callback=print)
        EmptyOperator(task_id="hooked", pre_execute=print)
    tasks = tasks_of(made)
    assert [task_id for task_id in tasks if tasks[task_id].inert] == ["renamed"]
    assert tasks["renamed"].outlets == (ByUri("s3://b/k"),)
    assert [asset.uri for asset in described(made).assets] == ["s3://b/k"]


def test_each_ignored_argument_is_reported_once_with_its_line():
    defaults = {"sla": timedelta(hours=1), "catchup": False}
    with DAG("ignoring", default_args=defaults, access_control={"r": {"can_read"}}) as made:
        first_line = BaseOperator(task_id="a", queue="gpu") and this_line()
        BaseOperator(task_id="b", run_as_user="root")
    found = {finding.message.split()[0]: finding for finding in findings_of(made)}
    assert found.keys() == {"access_control", "catchup", "sla", "queue", "run_as_user"}
    assert "task 'a' and 1 more" in found["sla"].message
    assert (found["sla"].file, found["sla"].line) == (__file__, first_line)


def test_what_is_only_for_show_is_kept():
    with DAG("shown", tags={"b", "a"}, owner_links={"ops": "mailto:ops"}) as made:
        group = TaskGroup("g", tooltip="Tip", ui_color="red")
        with group:
            step() >> Label("then") >> step()
    definition = described(made)
    assert (definition.tags, definition.owner_links) == (("a", "b"), (("ops", "mailto:ops"),))
    assert definition.groups == (data.GroupDefinition("g", doc="Tip", colour="red"),)
    assert definition.edge_labels == (data.EdgeLabel("g.step", "g.step__1", "then"),)
    assert findings_of(made) == []


def test_a_custom_deadline_is_reported_and_the_others_are_kept():
    class FromTable(BaseDeadlineReference):
        pass

    references = [FromTable(), DeadlineReference.AVERAGE_RUNTIME(5)]
    alerts = [DeadlineAlert(each, timedelta(hours=1), SyncCallback(print)) for each in references]
    made = DAG("late", deadline=alerts)
    assert described(made).deadlines == (
        data.Deadline(data.DeadlineAnchor.AVERAGE_RUNTIME, timedelta(hours=1), None, 5, 5),
    )
    assert made.deadline == alerts[1:]
    assert "FromTable" in findings_of(made)[0].message


def test_a_cycle_is_spelled_out_with_a_line():
    with DAG("d") as made:
        a, line = EmptyOperator(task_id="a"), this_line()
        a >> EmptyOperator(task_id="b") >> EmptyOperator(task_id="c") >> a
        a >> EmptyOperator(task_id="beyond")
    with pytest.raises(AirflowDagCycleException, match="a >> b >> c >> a") as raised:
        described(made)
    assert raised.value.line == line


@pytest.mark.parametrize(
    ("arguments", "build", "message"),
    [
        ({"fail_fast": True}, lambda: step.override(trigger_rule="all_done")(), "fail_fast"),
        ({}, lambda: step.override(trigger_rule="all_done")(step().as_setup()), "after a setup"),
        ({}, lambda: step.override(trigger_rule="always").expand(x=step()), "must wait"),
        ({}, lambda: nest.expand(x=[1]), "in the same mapped group"),
        ({}, lambda: step().as_setup().as_teardown(), "both a setup and a teardown"),
        ({"schedule": "@daily", "params": {"p": Param()}}, step, "'p' has no default"),
        ({"schedule": "@continuous", "max_active_runs": 2}, step, "max_active_runs=1"),
        ({"dagrun_timeout": "soon"}, step, "wrong type"),
    ],
)
def test_a_dag_that_cannot_run_is_refused(arguments, build, message):
    with DAG("d", start_date=JANUARY, **arguments) as made:
        build()
    with pytest.raises(AirflowDagInconsistent, match=message) as raised:
        described(made)
    assert raised.value.line


def test_a_very_long_chain_is_described():
    with DAG("d") as made:
        output = None
        for _ in range(1500):
            output = step(output)
    assert described(made).tasks[0].priority == 1500


SOURCE = """
from headwater import DAG, Asset, BaseOperator, TaskGroup
from headwater.model.base import encode
from headwater.model.dialects import DialectChoice
from headwater.sdk.describe import describe

with DAG("d", tags={"x", "y", "z"}, params={"odd": object()}) as dag:
    with TaskGroup("g") as group:
        for name in "abcdef":
            BaseOperator(task_id=name, outlets={Asset(name + end) for end in "123"})
    BaseOperator(task_id="first") >> group >> BaseOperator(task_id="last")
print(encode(describe(dag, "d.py", DialectChoice())))
"""


def test_the_same_file_gives_the_same_bytes_in_any_process():
    command = [sys.executable, "-c", SOURCE]
    outputs = {subprocess.check_output(command, env={"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(outputs) == 1


@pytest.mark.parametrize(
    ("schedule", "moment", "before", "after"),
    [
        ("@daily", JANUARY, datetime(2023, 12, 31), datetime(2024, 1, 2)),
        ("@daily", JANUARY + timedelta(hours=5), datetime(2024, 1, 1), datetime(2024, 1, 2)),
        (timedelta(hours=7), JANUARY, datetime(2023, 12, 31, 17), datetime(2024, 1, 1, 7)),
    ],
)
def test_the_dates_around_a_date(schedule, moment, before, after):
    made = DAG("d", schedule=schedule)
    made.dialect = Dialect.V2
    assert made.previous_schedule(moment) == before.replace(tzinfo=UTC)
    assert made.following_schedule(moment) == after.replace(tzinfo=UTC)
