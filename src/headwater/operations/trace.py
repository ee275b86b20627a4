"""Following one event or run up and down through every DAG."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from headwater.model.errors import NotFoundError
from headwater.model.events import Event
from headwater.model.runs import Run
from headwater.model.states import DeliveryState
from headwater.model.traces import Trace, TraceStep
from headwater.store import deliveries, fates, kinship
from headwater.store.database import Transaction
from headwater.store.listings import deliveries_of

MAX_STEPS = 5000

_Subject = Run | Event | None
_Found = tuple[TraceStep, _Subject]


def trace_run(tx: Transaction, run: Run, limit: int = MAX_STEPS) -> Trace:
    """`limit` bounds the steps in each direction."""
    return _trace(tx, (_run_step(run), run), limit)


def trace_event(tx: Transaction, event_id: int, limit: int = MAX_STEPS) -> Trace:
    for event in fates.events_by_id(tx, [event_id]):
        return _trace(tx, (_event_step(event), event), limit)
    raise NotFoundError(
        f"No event has the id {event_id}. `headwater events list` shows those there are."
    )


def _trace(tx: Transaction, start: _Found, limit: int) -> Trace:
    upstream, more_above = _walk(tx, start, _before, limit)
    downstream, more_below = _walk(tx, start, _after, limit)
    return Trace(upstream, downstream, more_above or more_below)


def _walk(
    tx: Transaction,
    start: _Found,
    neighbours: Callable[[Transaction, Run | Event], Iterator[_Found]],
    limit: int,
) -> tuple[tuple[TraceStep, ...], bool]:
    """Without recursion, as a chain may be of any length. Also says whether steps were left."""
    steps: list[TraceStep] = []
    seen: set[tuple[str, int]] = set()
    stack = [start]
    while stack and len(steps) < limit:
        step, subject = stack.pop()
        if subject is not None and (step.kind, subject.id) in seen:
            step = replace(step, repeated=True)
        elif subject is not None:
            seen.add((step.kind, subject.id))
            stack += [
                (replace(child, depth=step.depth + 1, parent=len(steps)), further)
                for child, further in reversed(list(neighbours(tx, subject)))
            ]
        steps.append(step)
    return tuple(steps), bool(stack)


def _before(tx: Transaction, subject: Run | Event) -> Iterator[_Found]:
    if isinstance(subject, Event):
        if (source := subject.source_run) is not None:
            yield replace(_run_step(source), link="emitted"), source
        return
    for task_id, parent in kinship.parents_of(tx, subject.id):
        yield replace(_run_step(parent), link="triggered", task_id=task_id), parent
    for event in deliveries.triggering_events(tx, subject.id):
        yield replace(_event_step(event), link="consumed"), event


def _after(tx: Transaction, subject: Run | Event) -> Iterator[_Found]:
    if isinstance(subject, Event):
        yield from _fates(tx, subject)
        return
    found: list[_Found] = [
        (replace(_event_step(event), link="emitted"), event)
        for event in kinship.emitted_events(tx, subject.id)
    ]
    found += [
        (replace(_run_step(child), link="triggered", task_id=task_id), child)
        for task_id, child in kinship.children_of(tx, subject.id)
    ]
    yield from sorted(found, key=lambda each: each[0].at)


def _fates(tx: Transaction, event: Event) -> Iterator[_Found]:
    for run in kinship.runs_that_took(tx, event.id):
        yield replace(_run_step(run), link="consumed"), run
    for each in deliveries_of(tx, [event])[event.id]:
        if each.state is not DeliveryState.CONSUMED:
            step = TraceStep(
                "delivery",
                each.arrived,
                link="delivered",
                dag_id=each.dag_id,
                state=each.state.value,
                reason=each.reason,
                event_id=event.id,
                uri=event.asset.uri,
                partition_key=each.route.key if each.route else None,
            )
            yield step, None


def _run_step(run: Run) -> TraceStep:
    return TraceStep(
        "run",
        run.queued_at,
        dag_id=run.dag_id,
        run_id=run.run_id,
        state=run.state.value,
        reason=run.reason,
        start_date=run.start_date,
        end_date=run.end_date,
        data_dates=run.data_dates,
        partition_key=run.partition_key,
    )


def _event_step(event: Event) -> TraceStep:
    return TraceStep(
        "event",
        event.timestamp,
        dag_id=event.source_dag_id,
        run_id=event.source_run_id,
        task_id=event.source_task_id,
        event_id=event.id,
        uri=event.asset.uri,
        data_dates=(event.data_date,) if event.data_date else (),
        partition_key=event.partition_key,
    )
