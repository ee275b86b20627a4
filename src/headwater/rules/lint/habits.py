"""Tasks' habits that this DAG's schedule makes harmful."""

from collections.abc import Iterator

from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.findings import Finding
from headwater.model.habits import Habit, HabitKind
from headwater.rules.conditions import inputs_of


def risky_habits(dag: DagDefinition) -> Iterator[Finding]:
    """One finding for each task and code."""
    for task in dag.tasks:
        said = set()
        for habit in task.habits:
            verdict = _weigh(habit, dag.schedule)
            if verdict is not None and verdict[0] not in said:
                code, message, fix = verdict
                said.add(code)
                line = habit.line or task.line or dag.line
                subject = f"Task {dag.dag_id}.{task.task_id}"
                yield Finding(code, f"{subject} {message}", fix, dag.file, line, dag.dag_id)


def _weigh(habit: Habit, schedule: Schedule) -> tuple[str, str, str] | None:
    inputs = len(inputs_of(schedule.condition))
    options = schedule.gathering
    grouped = schedule.batch or schedule.gated
    one_value = options.match is not None or schedule.partitioning is not None
    all_of_them = "Go through all the events, or use `data_date` if it is the day that you need."
    match habit.kind:
        case HabitKind.UNQUOTED_IN_SHELL:
            return (
                "unquoted-event-data",
                f"pastes {habit.text} unquoted into a shell command, so whoever can send an "
                "event can run commands.",
                'Pass it in env={"NAME": "{{ ... }}"}, and write "$NAME" in the command.',
            )
        case HabitKind.NEEDS_DATE if inputs and not (schedule.dated or schedule.gated):
            return (
                "no-logical-date",
                f"uses `{habit.text}`, which a run started by assets does not have in Airflow 3.",
                "Use `data_date` for the day of the data, or `dag_run.run_after` for the time.",
            )
        case HabitKind.FIRST_ASSET if inputs > 1 and grouped and not one_value:
            message = (
                f"reads only the first of {inputs} assets (`{habit.text}`), whichever came first."
            )
            return "first-event-only", message, all_of_them
        case HabitKind.FIRST_EVENT if grouped and options.max_events != 1 and not one_value:
            message = (
                f"reads only an asset's oldest event (`{habit.text}`), but a run takes all that "
                "came while the DAG was busy or waiting."
            )
            return "first-event-only", message, all_of_them
    return None
