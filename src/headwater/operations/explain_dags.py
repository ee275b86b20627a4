"""Why a DAG starts no run: its own state, its limits, its clock and its condition."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice

from msgspec.structs import replace

from headwater.model.assets import AllOf, AnyOf, AssetPointer, ByAlias
from headwater.model.definitions import Schedule
from headwater.model.events import Delivery
from headwater.model.explanations import Cause, InputGroup, Verdict
from headwater.model.options import DATA_DATE
from headwater.model.queries import KnownDag
from headwater.model.reasons import Reason
from headwater.model.runs import DagStatus
from headwater.model.timetables import Continuous, CustomTimetable
from headwater.operations.explain_scene import (
    Answer,
    Because,
    Scene,
    Sought,
    WhyAbsent,
    WhyIdle,
    WhyRun,
    WhyUnmade,
    for_value,
    value_of,
    when,
)
from headwater.rules import gathering, run_creation
from headwater.rules.catching_up import ticks_after
from headwater.rules.conditions import Evaluation, evaluate, inputs_of
from headwater.rules.data_dates import data_dates_of
from headwater.rules.dating import clock_run
from headwater.rules.gathering import Group, Stock, is_keyed
from headwater.rules.idleness import why_no_run
from headwater.store import dags, kinship

_GROUPS_FOLLOWED = 3
_RUNS_FOLLOWED = 3
_TICKS_TRIED = 2000


def why_idle(scene: Scene, question: WhyIdle) -> Iterator[Answer]:
    known, dag_id = scene.dag(question.dag_id), question.dag_id
    if stopped := standstill_of(scene, dag_id):
        yield Because(stopped)
        return
    stock = stock_for(scene, dag_id, question.sought)
    reason = idle_reason(scene, dag_id, stock)
    own = Cause(reason.code, f"{dag_id} starts no run: {reason.text}", dag_id=dag_id)
    if reason.code == "waiting_for_assets":
        yield from _awaited(scene, known, stock, question.sought)
    elif reason.code == "max_active_runs":
        running = scene.running(dag_id)[:_RUNS_FOLLOWED]
        yield Because(own, [WhyRun(dag_id, run.id) for run in running])
    elif reason.code == "starting":
        yield Because(replace(own, text=f"a run of {dag_id} is due now"))
    elif reason.code in ("waiting_for_clock", "clock_finished"):
        yield Because(_clock(scene, known, question.sought) or own)
    else:
        latest = scene.latest_run(dag_id) if reason.code == "no_schedule" else None
        parents = kinship.parents_of(scene.tx, latest.id)[-1:] if latest else []
        yield Because(own, [WhyUnmade(run.dag_id, task_id, None) for task_id, run in parents])


def standstill_of(scene: Scene, dag_id: str) -> Cause | None:
    dag = scene.dag(dag_id).dag
    if (stopped := run_creation.standstill(dag)) is None:
        return None
    text, _, fix = stopped.text.partition("; `")
    state = dags.get_file(scene.tx, dag.file) if dag.status is DagStatus.BROKEN else None
    for error in state.errors[:1] if state else ():
        text += f" ({error.file}:{error.line or 1}: {error.message})"
    fix = fix and f"`{fix}"
    return Cause(stopped.code, f"{dag_id} is stopped: {text}", dag_id=dag_id, fix=fix or None)


def stock_for(scene: Scene, dag_id: str, sought: Sought) -> Stock:
    """If the DAG keeps values of this kind apart, only what has come for this one."""
    stock, schedule = scene.stock(dag_id), scene.dag(dag_id).definition.schedule
    by_date = schedule.gathering.match == DATA_DATE
    if sought is None or not is_keyed(schedule) or by_date != isinstance(sought, date):
        return stock
    same = [each for each in stock.pending if gathering.key_of(schedule, each) == str(sought)]
    return replace(stock, pending=same)


def idle_reason(scene: Scene, dag_id: str, stock: Stock) -> Reason:
    known = scene.dag(dag_id)
    return why_no_run(known.dag, known.definition, len(scene.running(dag_id)), stock, scene.now)


def _awaited(scene: Scene, known: KnownDag, stock: Stock, sought: Sought) -> Iterator[Answer]:
    dag_id, schedule = known.dag.dag_id, known.definition.schedule
    groups = gathering.groups_of(schedule, stock, scene.now)
    if not groups and stock.pending:
        yield Because(Cause("routing", f"{dag_id} waits for its partition mapper", dag_id=dag_id))
    elif not groups:
        for pointer in inputs_of(schedule.condition):
            yield _missing(scene, dag_id, pointer, sought)
    for group in groups[-_GROUPS_FOLLOWED:]:
        value = sought if group.key is None else _as_sought(schedule, group.key)
        if group.behind is not None:
            text = f"{dag_id} runs again{for_value(value)} when its earlier run has ended"
            held = Cause("earlier_run", text, dag_id=dag_id, value=value_of(value))
            yield Because(held, [WhyRun(dag_id, group.behind)])
            continue
        for pointer in group.evaluation.missing:
            keys = gathering.missing_keys(_deliveries_of(group, pointer))
            yield _missing(scene, dag_id, pointer, keys[0] if keys else value)
        if group.goes_at is not None:
            yield Because(_timer(dag_id, group, group.goes_at, value))
        elif group.evaluation.met:
            text = f"every input of {dag_id} said that it has nothing new"
            yield Because(Cause("nothing_new", text, dag_id=dag_id))


def _as_sought(schedule: Schedule, key: str) -> Sought:
    return date.fromisoformat(key) if schedule.gathering.match == DATA_DATE else key


def _deliveries_of(group: Group, pointer: AssetPointer) -> list[Delivery]:
    return [each for each in group.deliveries if pointer in gathering.pointers_of(each.event)]


def _missing(scene: Scene, dag_id: str, pointer: AssetPointer, sought: Sought) -> Because:
    uri = scene.uri(pointer)
    text = f"{dag_id} waits for {uri}{for_value(sought)}"
    cause = Cause("waiting_for_asset", text, dag_id=dag_id, uri=uri, value=value_of(sought))
    return Because(cause, [WhyAbsent(pointer, dag_id, sought)])


def _timer(dag_id: str, group: Group, at: datetime, sought: Sought) -> Cause:
    if group.evaluation.met and group.deliveries:
        code, how = "debounce", "when its burst of events is over"
    else:
        code, how = "deadline", "its deadline, with whatever has come"
    text = f"{dag_id} runs{for_value(sought)} at {when(at)}, {how}"
    return Cause(code, text, dag_id=dag_id, value=value_of(sought), at=at)


def _clock(scene: Scene, known: KnownDag, sought: Sought) -> Cause | None:
    """When the run that is sought falls due, or that the clock will never make it."""
    dag, schedule = known.dag, known.definition.schedule
    about = Cause("not_due", "", dag_id=dag.dag_id, value=value_of(sought))
    if not isinstance(sought, date) or isinstance(schedule.timetable, Continuous):
        at = dag.next_tick.run_after if dag.next_tick else None
        text = f"{dag.dag_id} is not due until {when(at)}"
        return replace(about, text=text, at=at) if at else None
    custom = isinstance(schedule.timetable, CustomTimetable)
    later = ticks_after(schedule, dag.next_tick, scene.now) if dag.next_tick and not custom else ()
    ticks = chain([dag.next_tick] if dag.next_tick else [], later)
    for count, tick in enumerate(islice(ticks, _TICKS_TRIED), 1):
        days = data_dates_of(clock_run(dag, schedule, tick, scene.now), schedule)
        if days and days[0] > sought:
            break
        if sought in days or custom or count == _TICKS_TRIED:
            until = "until" if sought in days else "before"
            text = f"{dag.dag_id} is not due{for_value(sought)} {until} {when(tick.run_after)}"
            return replace(about, text=text, at=tick.run_after)
    day = (datetime.combine(sought, datetime.min.time()) - schedule.data_date_offset).date()
    command = f"headwater dags backfill {shlex.quote(dag.dag_id)} -s {day} -e {day}T23:59:59"
    text = f"the clock of {dag.dag_id} will make no run{for_value(sought)}"
    return replace(about, code="no_run_for_date", text=text, fix=f"`{command}` makes a past one")


def input_groups(scene: Scene, schedule: Schedule, groups: Sequence[Group]) -> list[InputGroup]:
    """With no value begun, the bare condition."""
    if schedule.condition is not None and not groups:
        nothing = Group(None, (), (), frozenset(), evaluate(schedule.condition, ()), None)
        groups = [nothing]
    return [
        InputGroup(
            group.key,
            _verdict(scene, group, group.evaluation),
            group.goes_at if group.goes_at and group.goes_at > scene.now else None,
        )
        for group in groups
    ]


def _verdict(scene: Scene, group: Group, evaluation: Evaluation) -> Verdict:
    node, met = evaluation.condition, evaluation.met
    if isinstance(node, AllOf | AnyOf):
        parts = tuple(_verdict(scene, group, part) for part in evaluation.parts)
        return Verdict("all" if isinstance(node, AllOf) else "any", met, parts=parts)
    leaf = Verdict("alias" if isinstance(node, ByAlias) else "asset", met, scene.uri(node))
    if come := [each.event.timestamp for each in _deliveries_of(group, node)]:
        return replace(leaf, state="arrived" if met else "incomplete", newest=max(come))
    if kept := [each.timestamp for each in group.carried if node in gathering.pointers_of(each)]:
        return replace(leaf, state="carried", newest=max(kept))
    return replace(leaf, state="nothing_new" if met else "missing")
