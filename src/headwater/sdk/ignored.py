"""The arguments of DAGs and tasks that have no effect in Headwater, each reported by name."""

from collections import defaultdict
from collections.abc import Iterator

from headwater.sdk import findings
from headwater.sdk.assets import BaseAsset
from headwater.sdk.dag import DAG, WITHOUT_EFFECT
from headwater.sdk.operator import BaseOperator
from headwater.sdk.operator_defaults import init_parameters
from headwater.sdk.project_settings import has_workers
from headwater.sdk.weights import BUILT_IN_RULES, rule_of

_NO_SLAS = ("there are no SLAs", "Give the DAG a deadline=DeadlineAlert(...).")
_LOCAL = ("every task runs as a plain process", "Remove it, and use a pool or a queue.")
_ONE_VIEW = ("it only set how Airflow's pages look", "Remove it.")
_NO_BUNDLES = ("there are no DAG bundles, and a run keeps its structure", "Remove it.")

_REASONS = {
    "sla": _NO_SLAS,
    "sla_miss_callback": _NO_SLAS,
    "executor": _LOCAL,
    "executor_config": _LOCAL,
    "resources": _LOCAL,
    "queue": ("without broker_url there are no workers", "Set broker_url, or use a pool."),
    "run_as_user": ("tasks run as the scheduler's user", "Use sudo -u in the task's command."),
    "wait_for_past_depends_before_skipping": (
        "a skip does not wait for the previous run",
        "Set max_active_runs=1 to keep runs in order.",
    ),
    "allow_nested_operators": ("one operator may always call another's execute()", "Remove it."),
    "operator_extra_links": ("no buttons are drawn for tasks", "Log the address in the task."),
    "weight_rule": (
        "a strategy is asked once, at load, and not for each try",
        "Use priority_weight with weight_rule='absolute'.",
    ),
    "inlets": ("those that are not assets are not recorded", "Name the data with Asset(...)."),
    "outlets": ("those that are not assets make no event", "Name the data with Asset(...)."),
    "access_control": ("there are no permissions by DAG", "Remove it."),
    "allowed_run_types": ("any kind of run may be started", "Check dag_run.run_type in a task."),
    "default_view": _ONE_VIEW,
    "orientation": _ONE_VIEW,
    "disable_bundle_versioning": _NO_BUNDLES,
    "rerun_with_latest_version": _NO_BUNDLES,
}
_ONLY_FOR_DAGS = init_parameters(DAG).keys() - init_parameters(BaseOperator).keys()
_PARTLY = ("weight_rule", "inlets", "outlets")
_IF_SET = (
    "sla",
    "executor",
    "executor_config",
    "resources",
    "run_as_user",
    "wait_for_past_depends_before_skipping",
)


def _ignored_on(task: BaseOperator) -> Iterator[str]:
    yield from (name for name in _IF_SET if getattr(task, name))
    if task.queue not in ("default", None) and not has_workers():
        yield "queue"
    if not task.allow_nested_operators:
        yield "allow_nested_operators"
    if rule_of(task) not in BUILT_IN_RULES:
        yield "weight_rule"
    links = task.operator_extra_links
    if not all(type(link).__module__.startswith(("headwater.", "airflow.")) for link in links):
        yield "operator_extra_links"
    for name in ("inlets", "outlets"):
        if not all(isinstance(each, BaseAsset) for each in getattr(task, name)):
            yield name


def report_ignored(dag: DAG) -> None:
    """One finding for each argument, however many tasks have it."""
    for name in WITHOUT_EFFECT:
        if getattr(dag, name) is not None:
            _report(dag, name, f"DAG {dag.dag_id!r}", dag._trail)
    _report_misplaced(dag)
    holders: dict[str, list[BaseOperator]] = defaultdict(list)
    for task in dag.tasks:
        for name in _ignored_on(task):
            holders[name].append(task)
    for name, (first, *others) in holders.items():
        more = f" and {len(others)} more" if others else ""
        _report(dag, name, f"task {first.task_id!r}{more}", first._trail)


def _report_misplaced(dag: DAG) -> None:
    for name in dag.default_args:
        if name not in _ONLY_FOR_DAGS:
            continue
        if not any(name in init_parameters(task.operator_class) for task in dag.tasks):
            findings.report(
                "ignored-argument",
                f"{name} in default_args has no effect, here or in Airflow: those go to tasks.",
                f"Pass {name} to the DAG itself.",
                place=next(iter(dag._trail), findings.Place()),
                dag_id=dag.dag_id,
            )


def _report(dag: DAG, name: str, holder: str, trail: tuple[findings.Place, ...]) -> None:
    reason, fix = _REASONS[name]
    effect = "has only part of its effect" if name in _PARTLY else "has no effect"
    findings.report(
        "ignored-argument",
        f"{name} on {holder} {effect}: {reason}.",
        fix,
        place=trail[0] if trail else findings.Place(),
        dag_id=dag.dag_id,
    )
