"""A DAG as its author builds it."""

import contextlib
import copy
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, Self

import jinja2

from headwater.model.dialects import Dialect
from headwater.model.options import DagOptions
from headwater.rules.dag_options import overlaid, read_dag_options
from headwater.rules.option_values import naming
from headwater.sdk import configured, registry, schedules, templating, timezone, validation
from headwater.sdk.dag_history import DagHistory
from headwater.sdk.deadlines import supported_alerts
from headwater.sdk.findings import author_trail, running_module
from headwater.sdk.ids import checked_id, unknown_arguments
from headwater.sdk.logs import LoggingMixin
from headwater.sdk.operator_fields import as_list, as_moment
from headwater.sdk.params import DagParam, ParamsDict
from headwater.sdk.resolving import NOTSET
from headwater.sdk.schedules import NOT_GIVEN
from headwater.sdk.scopes import DagContext
from headwater.sdk.task_graph import TaskGraph
from headwater.sdk.when import options_of, without_options
from headwater.sdk.xcom_arg import PlainXComArg

WITHOUT_EFFECT = (
    "sla_miss_callback",
    "access_control",
    "default_view",
    "orientation",
    "allowed_run_types",
    "disable_bundle_versioning",
    "rerun_with_latest_version",
)
"""Arguments that are kept as attributes, and reported when the DAG is described."""

_LIMITS = {
    "max_active_tasks": ("max_active_tasks_per_dag", 16),
    "max_active_runs": ("max_active_runs_per_dag", 16),
    "max_consecutive_failed_dag_runs": ("max_consecutive_failed_dag_runs_per_dag", 0),
}


class DAG(TaskGraph, DagHistory, LoggingMixin):
    """Tasks, the edges between them, and when they run."""

    relative_fileloc: str | None = None
    is_subdag = False
    parent_dag = None

    def __init__(
        self,
        dag_id: str,
        description: str | None = None,
        schedule: Any = NOT_GIVEN,
        schedule_interval: Any = NOT_GIVEN,
        timetable: Any = None,
        start_date: datetime | str | None = None,
        end_date: datetime | str | None = None,
        *,
        catchup: bool | None = None,
        default_args: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        max_active_runs: int | None = None,
        max_active_tasks: int | None = None,
        concurrency: int | None = None,
        max_consecutive_failed_dag_runs: int | None = None,
        dagrun_timeout: timedelta | None = None,
        deadline: Any = None,
        fail_fast: bool = False,
        fail_stop: bool = False,
        on_success_callback: Any = None,
        on_failure_callback: Any = None,
        template_searchpath: str | Iterable[str] | None = None,
        template_undefined: type[jinja2.Undefined] = jinja2.StrictUndefined,
        user_defined_macros: Mapping[str, Any] | None = None,
        user_defined_filters: Mapping[str, Any] | None = None,
        jinja_environment_kwargs: Mapping[str, Any] | None = None,
        render_template_as_native_obj: bool = False,
        is_paused_upon_creation: bool | None = None,
        auto_register: bool = True,
        full_filepath: str | None = None,
        dag_display_name: str | None = None,
        doc_md: str | None = None,
        tags: Iterable[str] | None = None,
        owner_links: Mapping[str, str] | None = None,
        data_date_offset: str | timedelta | None = None,
        **others: Any,
    ) -> None:
        self.dag_id = checked_id("DAG", dag_id)
        self._keep_without_effect(others)
        self._trail, self._made_in = author_trail(), running_module()
        self.fileloc = full_filepath or (self._trail[0].file if self._trail else None) or ""
        self.description = description
        self.schedule_argument = self._one_schedule(schedule, schedule_interval, timetable)
        self.default_args = dict(default_args or {})
        self._set_dates(start_date, end_date)
        self._catchup = catchup
        self.params: Any = ParamsDict(params)
        self.params.update(ParamsDict(self.default_args.pop("params", None)))
        self.max_active_runs = self._limit("max_active_runs", max_active_runs)
        self.max_active_runs_given = max_active_runs is not None
        self.max_active_tasks = self._limit("max_active_tasks", concurrency or max_active_tasks)
        self.max_consecutive_failed_dag_runs = self._limit(
            "max_consecutive_failed_dag_runs", max_consecutive_failed_dag_runs
        )
        self.dagrun_timeout = dagrun_timeout
        self.deadline = deadline
        self.fail_fast = self.fail_stop = bool(fail_fast or fail_stop)
        self.on_success_callback = on_success_callback
        self.on_failure_callback = on_failure_callback
        self.template_searchpath = (
            [template_searchpath] if isinstance(template_searchpath, str) else template_searchpath
        )
        self.template_undefined = template_undefined
        self.user_defined_macros = user_defined_macros
        self.user_defined_filters = user_defined_filters
        self.jinja_environment_kwargs = jinja_environment_kwargs
        self.render_template_as_native_obj = render_template_as_native_obj
        self.is_paused_upon_creation = is_paused_upon_creation
        self.auto_register = auto_register
        self.dag_display_name = dag_display_name or self.dag_id
        self.doc_md = _read_if_file(doc_md)
        self._tags = [tags] if isinstance(tags, str) else list(tags or ())
        self.owner_links = dict(owner_links or {})
        with naming(f"DAG {self.dag_id!r}"):
            self._own_options = read_dag_options({"data_date_offset": data_date_offset})
        super().__init__()

    def _keep_without_effect(self, others: Mapping[str, Any]) -> None:
        if unknown := [name for name in others if name not in WITHOUT_EFFECT]:
            known = [*inspect.signature(DAG).parameters, *WITHOUT_EFFECT]
            raise unknown_arguments(f"DAG {self.dag_id!r}", unknown, known)
        for name in WITHOUT_EFFECT:
            setattr(self, name, others.get(name))

    def _one_schedule(self, schedule: Any, interval: Any, timetable: Any) -> Any:
        spellings = (schedule, interval, NOT_GIVEN if timetable is None else timetable)
        given = [each for each in spellings if each is not NOT_GIVEN and each is not NOTSET]
        if len(given) > 1:
            raise ValueError(
                f"DAG {self.dag_id!r} has more than one of schedule, schedule_interval and "
                "timetable. Keep only schedule."
            )
        return given[0] if given else NOT_GIVEN

    def _set_dates(self, start: datetime | str | None, end: datetime | str | None) -> None:
        """The first date's zone is the DAG's. All are kept in UTC."""
        start = start or self.default_args.get("start_date")
        dated = timezone.parse(start) if isinstance(start, str) else start
        self.timezone = timezone.as_zone(getattr(dated, "tzinfo", None))
        self.start_date = self._moment("start_date", dated)
        self.end_date = self._moment("end_date", end)
        for name in self.default_args.keys() & {"start_date", "end_date"}:
            self.default_args[name] = self._moment(name, self.default_args[name])

    def _moment(self, name: str, value: object) -> datetime | None:
        try:
            return as_moment(
                timezone.parse(value, self.timezone) if isinstance(value, str) else value
            )
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"DAG {self.dag_id!r} cannot have {name}={value!r}: {error}."
            ) from None

    def _limit(self, name: str, given: object) -> int:
        if given is None:
            return configured.number("core", *_LIMITS[name])
        if not isinstance(given, int):
            raise TypeError(f"DAG {self.dag_id!r} needs a whole number as {name}, not {given!r}.")
        return int(given)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("on_success_callback", "on_failure_callback"):
            value = as_list(value)
        elif name == "deadline":
            value = supported_alerts(self.dag_id, as_list(value))
        elif name == "params" and not isinstance(value, ParamsDict):
            value = ParamsDict(value)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"

    def __enter__(self) -> Self:
        DagContext.open.append(self)
        return self

    def __exit__(self, *_error: object) -> None:
        DagContext.open.pop()
        if self.auto_register:
            registry.register(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        for name, value in vars(self).items():
            if name not in ("user_defined_macros", "user_defined_filters", "_log"):
                vars(twin)[name] = copy.deepcopy(value, memo)
        return twin

    @functools.cached_property
    def dialect(self) -> Dialect:
        """A guess until the whole file is imported, when the runner sets it."""
        return DagContext.expected_dialect()

    @functools.cached_property
    def tags(self) -> list[str] | set[str]:
        """Authors call `append` on it in Airflow 2, and `add` in Airflow 3."""
        return self._tags if self.dialect is Dialect.V2 else set(self._tags)

    @property
    def schedule(self) -> Any:
        if self.schedule_argument is NOT_GIVEN:
            return schedules.meaning_of(self.dialect).default_schedule
        return without_options(self.schedule_argument)

    @schedule.setter
    def schedule(self, schedule: Any) -> None:
        self.schedule_argument = schedule

    schedule_interval = schedule

    @property
    def when_options(self) -> DagOptions:
        return overlaid(options_of(self.schedule_argument), self._own_options)

    @property
    def timetable(self) -> Any:
        return schedules.timetable_of(self.schedule_argument, self.dialect, self.timezone)

    @timetable.setter
    def timetable(self, timetable: Any) -> None:
        self.schedule_argument = timetable

    @property
    def catchup(self) -> bool:
        given = self._catchup
        return schedules.meaning_of(self.dialect).catchup if given is None else given

    @catchup.setter
    def catchup(self, catchup: bool) -> None:
        self._catchup = catchup

    @property
    def concurrency(self) -> int:
        return self.max_active_tasks

    @concurrency.setter
    def concurrency(self, limit: int) -> None:
        self.max_active_tasks = limit

    @property
    def safe_dag_id(self) -> str:
        return self.dag_id.replace(".", "__dot__")

    @property
    def folder(self) -> str:
        return os.path.dirname(self.fileloc)

    @property
    def task(self) -> Any:
        """`@dag.task`: `@task`, for this DAG."""
        from headwater.sdk.decorators.task import task  # A DAG alone needs no operators.

        return functools.partial(task, dag=self)

    def param(self, name: str, default: Any = NOTSET) -> DagParam:
        return DagParam(self, name, default)

    def validate(self) -> None:
        validation.validate(self)

    def get_template_env(self, *, force_sandboxed: bool = False) -> jinja2.Environment:
        return templating.environment(self, native=False if force_sandboxed else None)

    def resolve_template_files(self) -> None:
        for task in self.tasks:
            task.resolve_template_files()

    def test(self, *args: Any, **kwargs: Any) -> Any:
        """Run the DAG once, in a scratch store."""
        from headwater.sdk.trial import run_dag_test  # Only scripts and tests need it.

        return run_dag_test(self, *args, **kwargs)

    def cli(self) -> None:
        """`python my_dag.py dags test` runs the DAG once. All else is `headwater`'s to do."""
        if sys.argv[1:3] != ["dags", "test"] or len(sys.argv) > 4:
            raise SystemExit("A DAG file takes only `dags test [DATE]`. See `headwater --help`.")
        run = self.test(logical_date=timezone.parse(sys.argv[3]) if sys.argv[3:] else None)
        if run is not None and run.state != "success":
            raise SystemExit(1)


def _read_if_file(doc_md: str | None) -> str | None:
    if isinstance(doc_md, str) and doc_md.endswith(".md"):
        with contextlib.suppress(OSError, ValueError), open(doc_md, encoding="utf-8") as file:
            return file.read()
    return doc_md


def dag(dag_id: Any = "", *dag_args: Any, **dag_kwargs: Any) -> Any:
    """Takes the arguments of `DAG`. The function's parameters become the DAG's params."""

    def decorate(function: Callable[..., Any]) -> Callable[..., DAG]:
        name = dag_id if isinstance(dag_id, str) and dag_id.strip() else function.__name__

        @functools.wraps(function)
        def build(*args: Any, **kwargs: Any) -> DAG:
            call = inspect.signature(function).bind(*args, **kwargs)
            call.apply_defaults()
            with DAG(name, *dag_args, **dag_kwargs) as made:
                made.doc_md = made.doc_md or function.__doc__
                returned = function(**{k: made.param(k, v) for k, v in call.arguments.items()})
                if isinstance(returned, PlainXComArg):
                    made.add_result(returned)
            return made

        return build

    return decorate(dag_id) if callable(dag_id) else decorate
