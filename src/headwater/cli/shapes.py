"""Records as rows, under the names that Airflow gives their fields."""

from headwater.cli.output import Row
from headwater.cli.wording import elapsed
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import TaskState
from headwater.rules.conditions import describe_condition


def run_row(run: Run) -> Row:
    return {
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "run_type": run.run_type,
        "state": run.state,
        "logical_date": run.logical_date,
        "run_after": run.run_after,
        "data_interval_start": run.interval.start if run.interval else None,
        "data_interval_end": run.interval.end if run.interval else None,
        "partition_key": run.partition_key,
        "data_date": run.data_date,
        "data_dates": run.data_dates,
        "match_value": run.match_value,
        "missing_assets": run.missing_assets,
        "start_date": run.start_date,
        "end_date": run.end_date,
        "took": elapsed(run.start_date, run.end_date),
        "conf": run.conf,
        "reason": run.reason,
    }


def instance_row(run: Run, instance: TaskInstance) -> Row:
    return {
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "task_id": instance.task_id,
        "map_index": instance.map_index,
        "iteration": instance.iteration,
        "state": None if instance.state is TaskState.NONE else instance.state,
        "try_number": instance.try_number,
        "logical_date": run.logical_date,
        "start_date": instance.start_date,
        "end_date": instance.end_date,
        "took": elapsed(instance.start_date, instance.end_date),
        "reason": instance.reason,
    }


def task_rows(dag: DagDefinition) -> list[Row]:
    downstream: dict[str, list[str]] = {task.task_id: [] for task in dag.tasks}
    for task in dag.tasks:
        for upstream in task.upstream:
            downstream[upstream].append(task.task_id)
    return [
        {
            "task_id": task.task_id,
            "operator": task.operator,
            "upstream": sorted(task.upstream),
            "downstream": sorted(downstream[task.task_id]),
            "trigger_rule": task.trigger_rule,
            "mapped": task.width is not None,
        }
        for task in dag.tasks
    ]


def schedule_text(schedule: Schedule) -> str:
    from headwater.rules.clocks import describe_timetable

    clock = describe_timetable(schedule.timetable) if schedule.timetable else ""
    condition = describe_condition(schedule.condition) if schedule.condition else ""
    if clock and condition:
        return f"{clock} {'and' if schedule.gated else 'or'} ({condition})"
    return clock or condition or "on request"
