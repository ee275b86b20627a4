"""`why`: for a DAG, a run, a task or an asset, from the rules that the scheduler acts on.

`home` is where the logs lie. Without it, causes name no log file. With `effort`, a chain
is followed for only so many questions, and says where it goes on.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime

from msgspec.structs import replace

from headwater.model.assets import ByUri
from headwater.model.events import Event
from headwater.model.explanations import Arrived, Cause, Explanation, RunWait
from headwater.model.freshness import FreshnessState
from headwater.model.reasons import Reason
from headwater.model.runs import Run
from headwater.model.states import RunState
from headwater.operations.explain_chain import NO_SCHEDULER, chain_of, root_of, stall_of
from headwater.operations.explain_dags import idle_reason, input_groups, stock_for
from headwater.operations.explain_peers import forwarder_notes
from headwater.operations.explain_runs import run_wait
from headwater.operations.explain_scene import (
    Answer,
    Because,
    Scene,
    WhyAbsent,
    WhyIdle,
    WhyRun,
    WhyTask,
    for_value,
    telling_instance,
    when,
)
from headwater.operations.lookup import require_asset, require_instance, require_run, require_tasks
from headwater.rules import gathering, run_creation
from headwater.rules.conditions import describe_condition
from headwater.rules.freshness import describe_rule
from headwater.rules.gathering import Stock
from headwater.rules.idleness import missing_inputs
from headwater.store import deliveries, fates, kinship
from headwater.store.database import Database
from headwater.store.freshness import list_freshness
from headwater.store.listings import deliveries_of, newest_events

_GROUPS_SHOWN = 100
_RUNS_FOLLOWED = 3
_DROPS_COUNTED = 10_000
_UNFINISHED = (RunState.QUEUED, RunState.RUNNING)


def explain_dag(
    database: Database,
    dag_id: str,
    now: datetime,
    home: str | None = None,
    data_date: date | None = None,
    effort: int | None = None,
) -> Explanation:
    """With `data_date`, only its wait or its run for that day."""
    with database.read() as tx:
        scene = Scene(tx, now, home, effort)
        scene.dag(dag_id)
        stock = stock_for(scene, dag_id, data_date)
        done = kinship.runs_for(tx, dag_id, data_date, 1) if data_date else []
        if done and not any(each.event.data_date == data_date for each in stock.pending):
            return _of_run(scene, done[0], WhyRun(dag_id, done[0].id))
        return _with_inputs(scene, dag_id, stock, _of_dag(scene, dag_id, stock, data_date))


def explain_run(
    database: Database, dag_id: str, run_name: str | None, now: datetime, home: str | None = None
) -> Explanation:
    """`run_name` is as for `require_run`."""
    with database.read() as tx:
        run = require_run(tx, dag_id, run_name, now)
        return _of_run(Scene(tx, now, home), run, WhyRun(dag_id, run.id))


def explain_task(
    database: Database,
    dag_id: str,
    task_id: str,
    run_name: str | None,
    now: datetime,
    home: str | None = None,
    map_index: int | None = None,
) -> Explanation:
    """Of a mapped task with no index given, the instance that most needs explaining."""
    with database.read() as tx:
        scene = Scene(tx, now, home)
        if run_name is None and scene.latest_run(dag_id) is None:
            require_tasks(scene.dag(dag_id).definition, [task_id])
            stock = scene.stock(dag_id)
            idle = _with_inputs(scene, dag_id, stock, _of_dag(scene, dag_id, stock, None))
            return replace(idle, task_id=task_id, reason=f"Its DAG has no run. {idle.reason}")
        run = require_run(tx, dag_id, run_name, now)
        instance = telling_instance(scene.run(run.id), task_id) if map_index is None else None
        instance = instance or require_instance(tx, run, task_id, map_index)
        found = _of_run(scene, run, WhyTask(dag_id, run.id, instance.id))
        return replace(found, task_id=task_id, runs=())


def explain_asset(
    database: Database,
    name_or_uri: str,
    now: datetime,
    home: str | None = None,
    data_date: date | None = None,
    effort: int | None = None,
) -> Explanation:
    """Why it has no newer event, or none for `data_date`."""
    with database.read() as tx:
        scene, asset = Scene(tx, now, home, effort), require_asset(tx, name_or_uri)
        if data_date is None:
            last = next(iter(newest_events(tx, 1, asset.id)), None)
        else:
            last = fates.newest_of_date(tx, asset.id, data_date)
        had = f"had its last event{for_value(data_date)} at {when(last.timestamp)}" if last else ""
        text = f"{asset.uri} {had or f'has had no event{for_value(data_date)}'}"
        own = Cause("updated" if last else "not_updated", text, uri=asset.uri)
        if last is not None:
            own = replace(own, event_id=last.id, at=last.timestamp)
        further = [] if last and data_date else [WhyAbsent(ByUri(asset.uri), None, data_date)]
        found = _summed_up(None, chain_of(scene, [Because(own, further)]))
        notes = (*_lateness(scene, [asset.uri]), *(_fates(scene, last) if last else ()))
        return replace(found, uri=asset.uri, notes=(*notes, *forwarder_notes(tx, asset.uri)))


def _of_run(scene: Scene, run: Run, question: WhyRun | WhyTask) -> Explanation:
    return replace(
        _summed_up(run.dag_id, chain_of(scene, [question])),
        run_id=run.run_id,
        missing=run.missing_assets,
        runs=(run_wait(scene, run),) if run.state in _UNFINISHED else (),
    )


def _summed_up(dag_id: str | None, causes: tuple[Cause, ...]) -> Explanation:
    first, root = causes[0], root_of(causes)
    reason = _told(first) if root is None or root is first else f"{_told(first)} {_told(root)}"
    return Explanation(dag_id, first.code, reason, causes=causes, root_cause=root)


def _of_dag(scene: Scene, dag_id: str, stock: Stock, data_date: date | None) -> Explanation:
    unfinished = [] if data_date else scene.unfinished_runs(dag_id)
    waits = tuple(run_wait(scene, run) for run in unfinished)
    headline = _headline(scene, dag_id, waits, stock)
    questions: list[Answer] = [WhyRun(dag_id, run.id) for run in unfinished[:_RUNS_FOLLOWED]]
    if headline.code != "running":
        questions = [WhyIdle(dag_id, data_date)]
    elif scene.dag(dag_id).definition.schedule.condition is not None:
        questions.append(WhyIdle(dag_id))
    latest = None if data_date else scene.latest_run(dag_id)
    if latest is not None and latest.state is RunState.FAILED:
        questions.append(WhyRun(dag_id, latest.id))
    causes = chain_of(scene, questions)
    root = root_of(_of_first_runs(causes) if headline.code == "running" else causes)
    stall = stall_of(scene, headline.code)
    if stall and headline.code in ("starting", "running", "max_active_runs"):
        headline = Reason(stall.code, f"{stall.text}; {stall.fix} (otherwise {headline.text})")
    reason = _sentence(headline.text)
    if root is not None and _adds_to(headline, root, dag_id, data_date):
        reason = f"{reason} {_told(root)}"
    return Explanation(dag_id, headline.code, reason, runs=waits, causes=causes, root_cause=root)


def _of_first_runs(causes: Sequence[Cause]) -> Iterator[Cause]:
    """The chains of the runs under way, without those of the next run's inputs."""
    for cause in causes:
        if cause.depth == 0 and cause.run_id is None:
            return
        yield cause


def _adds_to(headline: Reason, root: Cause, dag_id: str, data_date: date | None) -> bool:
    if root.code == headline.code == NO_SCHEDULER.code:
        return False
    if root.dag_id != dag_id or root.code in ("task_failed", "run_failed", "dropped", "cycle"):
        return True
    return root.code == "file_broken" or (data_date is not None and root.value is not None)


def _headline(scene: Scene, dag_id: str, waits: Sequence[RunWait], stock: Stock) -> Reason:
    if stopped := run_creation.standstill(scene.dag(dag_id).dag):
        held = f", which also holds run {waits[0].run_id}" if waits else ""
        first, _, fix = stopped.text.partition(";")
        return Reason(stopped.code, f"{first}{held}{fix and ';' + fix}")
    reason = idle_reason(scene, dag_id, stock)
    if not waits:
        return reason
    under_way = f"run {waits[0].run_id} is {waits[0].state}: {waits[0].reason}"
    if reason.code == "max_active_runs":
        return Reason(reason.code, f"{reason.text}; {under_way}")
    after = f". For the next run, {reason.text}" if reason.code == "waiting_for_assets" else ""
    return Reason("running", f"{under_way}{after}")


def _with_inputs(scene: Scene, dag_id: str, stock: Stock, found: Explanation) -> Explanation:
    known = scene.dag(dag_id)
    schedule, tick = known.definition.schedule, known.dag.next_tick
    groups = gathering.groups_of(schedule, stock, scene.now)
    missing = tuple(map(scene.uri, missing_inputs(schedule, stock, scene.now)))
    notes = [*_lateness(scene, missing), *_dropped(scene, dag_id)]
    if len(groups) > _GROUPS_SHOWN:
        notes.append(f"More values wait; these are the newest {_GROUPS_SHOWN}.")
    if (stall := stall_of(scene)) and stall.text not in found.reason.lower():
        notes.append(_sentence(f"{stall.text}; {stall.fix}"))
    schedulers = scene.scheduler.schedulers if scene.scheduler else ()
    if len(schedulers) > 1:
        notes.append(f"Schedulers: {'; '.join(each.account for each in schedulers)}.")
    return replace(
        found,
        schedulers=schedulers,
        missing=missing,
        pending=tuple(
            Arrived(each.uri, each.count, each.oldest, each.newest)
            for each in deliveries.pending_inputs(scene.tx, dag_id)
        ),
        condition=describe_condition(schedule.condition) if schedule.condition else None,
        next_run_after=tick.run_after if tick else None,
        groups=tuple(input_groups(scene, schedule, groups[-_GROUPS_SHOWN:])),
        notes=tuple(notes),
    )


def _dropped(scene: Scene, dag_id: str) -> Iterator[str]:
    counts = fates.count_lost(scene.tx, dag_id, _DROPS_COUNTED)
    least = "At least " if sum(counts.values()) == _DROPS_COUNTED else ""
    for reason, count in counts.items():
        yield f"{least}{count:,} {'event was' if count == 1 else 'events were'} dropped: {reason}."
    if counts:
        yield f"`headwater events replay {shlex.quote(dag_id)} --dropped --dry-run` lists them."


def _fates(scene: Scene, event: Event) -> Iterator[str]:
    for each in deliveries_of(scene.tx, [event])[event.id]:
        fate = f"consumed by run {each.run_id}" if each.run_id else each.state.value
        because = f": {each.reason}" if each.reason else ""
        yield f"For {each.dag_id}, event {event.id} is {fate}{because}."


def _lateness(scene: Scene, uris: Iterable[str]) -> Iterator[str]:
    for uri in uris:
        for known in list_freshness(scene.tx, uri).values():
            if known.state is FreshnessState.LATE:
                rule = describe_rule(known.rule)
                yield f"Late since {when(known.since)}: {uri}, which should be {rule}."


def _told(cause: Cause) -> str:
    """Ids keep their case, so the sentence may begin with a small letter."""
    begins_with_id = any(name and cause.text.startswith(name) for name in (cause.dag_id, cause.uri))
    text = f"{cause.text}." if begins_with_id else _sentence(cause.text)
    return f"{text[:-1]}; log: {cause.log}" if cause.log and cause.is_root else text


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
