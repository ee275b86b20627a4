"""The mapping that a task is given, and the way to it from anywhere in the task's process."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from headwater.sdk.exceptions import AirflowException
from headwater.sdk.lazy import unwrap

DATE_KEYS = frozenset(
    {
        "logical_date",
        "data_interval_start",
        "data_interval_end",
        "prev_data_interval_start_success",
        "prev_data_interval_end_success",
        "ds",
        "ds_nodash",
        "ts",
        "ts_nodash",
        "ts_nodash_with_tz",
    }
)
"""Absent in a run with no logical date."""

AIRFLOW_2_DATE_KEYS = frozenset(
    {
        "execution_date",
        "next_execution_date",
        "next_ds",
        "next_ds_nodash",
        "prev_execution_date",
        "prev_execution_date_success",
        "prev_ds",
        "prev_ds_nodash",
        "tomorrow_ds",
        "tomorrow_ds_nodash",
        "yesterday_ds",
        "yesterday_ds_nodash",
    }
)
"""Likewise. Airflow 3 dropped these."""

KNOWN_CONTEXT_KEYS = DATE_KEYS | {
    "asset_state_store",
    "conn",
    "dag",
    "dag_run",
    "exception",
    "expanded_ti_count",
    "inlet_events",
    "inlets",
    "macros",
    "map_index_template",
    "outlet_events",
    "outlets",
    "params",
    "partition_date",
    "partition_key",
    "prev_end_date_success",
    "prev_start_date_success",
    "reason",
    "run_id",
    "task",
    "task_instance",
    "task_instance_key_str",
    "task_reschedule_count",
    "task_state_store",
    "templates_dict",
    "test_mode",
    "ti",
    "triggering_asset_events",
    "triggering_dataset_events",
    "try_number",
    "var",
}

AIRFLOW_2_CONTEXT_KEYS = KNOWN_CONTEXT_KEYS | AIRFLOW_2_DATE_KEYS | {"conf"}

OWN_KEYS = frozenset({"data_date", "data_dates", "missing_assets"})
"""Airflow has none of these, so a macro or a default of the same name is the author's own.

`data_date` is absent unless the run has exactly one, so that going through a context never raises.
"""

DAG_ID_VARIABLE = "_AIRFLOW_PARSING_CONTEXT_DAG_ID"
TASK_ID_VARIABLE = "_AIRFLOW_PARSING_CONTEXT_TASK_ID"


class NoContextError(AirflowException, RuntimeError):
    """Airflow 2 raises the first base and Airflow 3 the second, and code catches either."""


class NoLogicalDateError(KeyError):
    """A date was asked of a run that has none."""

    def __str__(self) -> str:
        return str(self.args[0])


def explain_missing_date(context: Mapping[str, Any], key: str) -> str | None:
    """What to use in place of `key`, if it is a date that this context does not have."""
    run = context.get("dag_run")
    if run is not None and key == "data_date":
        return _explain_data_date(run)
    if run is None or (key not in DATE_KEYS and key not in AIRFLOW_2_DATE_KEYS):
        return None
    if "logical_date" in context:
        return (
            f"'{key}' was removed in Airflow 3, whose meaning this file has. Use logical_date, "
            'data_interval_start or data_interval_end, or set airflow_version = "2".'
        )
    advice = "Use `dag_run.run_after` for the time of the run"
    if context.get("triggering_asset_events"):
        advice += (
            ", `data_date` for the day of its data, or `(triggering_asset_events.values() | first"
            " | first).source_dag_run.logical_date` for the producer's date"
        )
    else:
        advice += ", or trigger it with a logical date"
    return (
        f"'{key}' is not set: the {run.run_type} run '{run.run_id}' has no logical date. {advice}."
    )


def _explain_data_date(run: Any) -> str:
    if len(run.data_dates) > 1:
        return (
            f"'data_date' is not one day: the events of run '{run.run_id}' are for "
            f"{', '.join(map(str, run.data_dates))}. Use data_dates, which lists them, or set "
            'match = "data_date" on the DAG to get one run for each.'
        )
    return (
        f"'data_date' is not set: neither the {run.run_type} run '{run.run_id}' nor its events "
        "have one. Give data_date with the event, or --data-date with the run."
    )


def refuse_mixed_dates(context: Mapping[str, Any], key: str) -> None:
    """A fallback is for a run with no data date. In a run with several it would hide them."""
    if key == "data_date" and key not in context and len(context.get("data_dates") or ()) > 1:
        raise NoLogicalDateError(explain_missing_date(context, key))


class Context(dict[str, Any]):
    """A dict whose lookups fetch lazy values. `**context` passes those on unfetched."""

    def __getitem__(self, key: str) -> Any:
        return unwrap(super().__getitem__(key))

    def get(self, key: str, default: Any = None) -> Any:
        refuse_mixed_dates(self, key)
        return unwrap(super().get(key, default))

    def __missing__(self, key: str) -> Any:
        explanation = explain_missing_date(self, key)
        raise NoLogicalDateError(explanation) if explanation else KeyError(key)

    def copy(self) -> "Context":
        return Context(self)


def context_merge(context: Context, *args: Any, **kwargs: Any) -> None:
    context.update(*args, **kwargs)


# Not a ContextVar: threads that a task starts must see its context too.
_current: list[Context] = []


@contextlib.contextmanager
def set_current_context(context: Context) -> Iterator[Context]:
    _current.append(context)
    try:
        yield context
    finally:
        _current.pop()


def get_current_context() -> Context:
    if not _current:
        raise NoContextError(
            "get_current_context() was called outside a task. "
            "Call it in the task's function, not where the DAG is defined."
        )
    return _current[-1]


class AirflowParsingContext(NamedTuple):
    dag_id: str | None
    task_id: str | None


def get_parsing_context() -> AirflowParsingContext:
    """Both are None during an import, since one import serves all of a file's tasks."""
    return AirflowParsingContext(os.environ.get(DAG_ID_VARIABLE), os.environ.get(TASK_ID_VARIABLE))
