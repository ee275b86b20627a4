"""Why an input has not come: what became of its last event, and of the tasks that make it."""

import shlex
from collections.abc import Iterator
from datetime import date

from msgspec.structs import replace

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.events import Event, StoredAsset
from headwater.model.explanations import Cause
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, TaskState
from headwater.operations.explain_dags import standstill_of
from headwater.operations.explain_peers import watcher_causes
from headwater.operations.explain_runs import about_task
from headwater.operations.explain_scene import (
    Answer,
    Because,
    Scene,
    WhyAbsent,
    WhyIdle,
    WhyTask,
    WhyUnmade,
    for_value,
    telling_instance,
    value_of,
    when,
)
from headwater.rules import listening
from headwater.rules.conditions import pointers_to
from headwater.rules.gathering import is_keyed, pointers_of
from headwater.rules.suggestions import nearest
from headwater.store import assets, fates, kinship
from headwater.store.assets import Link
from headwater.store.database import Transaction
from headwater.store.listings import deliveries_of, newest_events

_PRODUCERS_FOLLOWED = 10
_COUNT_SKIPS = "with `count_skips`, a consumer takes this as nothing new and runs on"


def producers_of(tx: Transaction, pointer: AssetPointer) -> list[Link]:
    found = [] if isinstance(pointer, ByAlias) else assets.find_assets(tx, pointer)
    spellings = [pointer, *(each for asset in found for each in pointers_to(asset.uri, asset.name))]
    return [link for link in assets.list_links(tx, spellings) if link.role == "outlet"]


def why_absent(scene: Scene, question: WhyAbsent) -> Iterator[Answer]:
    pointer, sought = question.pointer, question.sought
    asset = scene.asset(pointer)
    last = next(iter(newest_events(scene.tx, 1, asset.id)), None) if asset else None
    if asset and question.dag_id and sought is not None:
        filed = fates.newest_for_value(scene.tx, question.dag_id, asset.id, str(sought))
        if filed and (dropped := _dropped(scene, question.dag_id, filed)):
            yield Because(replace(dropped, value=str(sought)))
            return
    if last and question.dag_id and (dropped := _dropped(scene, question.dag_id, last)):
        schedule = scene.dag(question.dag_id).definition.schedule
        if sought is None or sought == last.data_date or listening.unfit(schedule, last):
            yield Because(dropped)
    makers = [(link.dag_id, link.task_id) for link in producers_of(scene.tx, pointer)]
    if not makers and last and last.source_dag_id and last.source_task_id:
        # It came through an alias, or its producer has since been removed.
        producer = scene.dag(last.source_dag_id)
        if last.aliases or standstill_of(scene, producer.dag.dag_id):
            makers = [(last.source_dag_id, last.source_task_id)]
    followed = list(watcher_causes(scene.tx, asset.uri)) if asset else []
    yield from map(Because, followed)
    if not makers and not followed:
        yield Because(_unproduced(scene, question, asset, last))
    for dag_id, task_id in list(dict.fromkeys(makers))[:_PRODUCERS_FOLLOWED]:
        yield WhyUnmade(dag_id, task_id, pointer, sought)


def _dropped(scene: Scene, dag_id: str, event: Event) -> Cause | None:
    own = [each for each in deliveries_of(scene.tx, [event])[event.id] if each.dag_id == dag_id]
    if not own or own[-1].reason in (None, listening.CASCADED, listening.CLEANED):
        return None
    reason, uri = own[-1].reason, event.asset.uri
    fix: str | None = f"`headwater events replay {shlex.quote(dag_id)} {event.id}` sends it again"
    if listening.unfit(scene.dag(dag_id).definition.schedule, event):
        fix = None
    elif reason == listening.UNCHANGED:
        fix = f"{fix}; {_COUNT_SKIPS}"
    text = f"event {event.id} of {uri} came at {when(event.timestamp)}, and was dropped: {reason}"
    return Cause(
        "dropped", text, dag_id=dag_id, uri=uri, event_id=event.id, at=event.timestamp, fix=fix
    )


def _unproduced(
    scene: Scene, question: WhyAbsent, asset: StoredAsset | None, last: Event | None
) -> Cause:
    uri = asset.uri if asset else question.pointer.value
    declared = scene.dag(question.dag_id).definition.assets if question.dag_id else ()
    own = [each for each in declared if each.uri == uri]
    about = Cause("external", "", uri=uri, value=value_of(question.sought))
    history = f"its last event was at {when(last.timestamp)}" if last else "it has had no event"
    if watchers := [watcher.name for each in own for watcher in each.watchers]:
        return replace(about, text=f"{uri} is watched by {', '.join(watchers)}; {history}")
    if any(each.policy.external for each in own) or (last and last.source_dag_id is None):
        return replace(about, text=f"{uri} is posted from outside; {history}")
    close = nearest(uri, scene.made_assets, cutoff=0.8)
    return replace(
        about,
        code="no_producer",
        text=f"no task has {uri} as an outlet"
        + (f"; the nearest that one has is {close}" if close else ""),
        fix="correct the URI, add the outlet, or post the event from outside",
    )


def why_unmade(scene: Scene, question: WhyUnmade) -> Iterator[Answer]:
    dag_id, task_id, sought = question.dag_id, question.task_id, question.sought
    found = [] if sought is None else kinship.runs_for(scene.tx, dag_id, sought, 1)
    if isinstance(sought, str) and not found:
        sought = sought if is_keyed(scene.dag(dag_id).definition.schedule) else None
    run = next(iter(found), None) if sought is not None else _run_in_hand(scene, dag_id, task_id)
    instance = run and telling_instance(scene.run(run.id), task_id)
    if run is None or instance is None:
        yield _not_run(scene, replace(question, sought=sought), run)
    elif instance.state is TaskState.SUCCESS:
        yield _succeeded(scene, replace(question, sought=sought), run, instance)
    else:
        yield WhyTask(dag_id, run.id, instance.id)
        if instance.state in FINISHED and (stopped := standstill_of(scene, dag_id)):
            yield Because(stopped)


def _run_in_hand(scene: Scene, dag_id: str, task_id: str) -> Run | None:
    """The first in which the task is still to come, or else the latest."""
    for run in scene.unfinished_runs(dag_id):
        instance = telling_instance(scene.run(run.id), task_id)
        if instance is not None and instance.state not in FINISHED:
            return run
    return scene.latest_run(dag_id)


def _role(scene: Scene, question: WhyUnmade) -> str:
    does = f"makes {scene.uri(question.pointer)}" if question.pointer else "triggers it"
    return f"{question.dag_id}.{question.task_id}, which {does},"


def _not_run(scene: Scene, question: WhyUnmade, run: Run | None) -> Because:
    sought = question.sought
    if run is not None:
        state = f"is not in run {run.run_id}"
    else:
        state = "has never run" if sought is None else f"has no run{for_value(sought)}"
    cause = Cause(
        "no_run",
        f"{_role(scene, question)} {state}",
        dag_id=question.dag_id,
        task_id=question.task_id,
        uri=scene.uri(question.pointer) if question.pointer else None,
        value=value_of(sought),
    )
    return Because(cause, [WhyIdle(question.dag_id, sought)])


def _succeeded(scene: Scene, question: WhyUnmade, run: Run, instance: TaskInstance) -> Because:
    pointer, sought = question.pointer, question.sought
    about = about_task(scene, run, instance, "made_before", "")
    done = f"{_role(scene, question)} succeeded at {when(instance.end_date)}"
    emitted = kinship.emitted_events(scene.tx, run.id) if pointer else []
    sent = [
        e for e in emitted if e.source_task_id == instance.task_id and pointer in pointers_of(e)
    ]
    if pointer and not sent:
        how = f" ({instance.reason})" if instance.reason else ""
        fix = "clear the task, or post the event"
        return Because(replace(about, code="no_event", text=f"{done} with no event{how}", fix=fix))
    if sought is None or not sent:
        text = f"{done}, and has not run since"
        return Because(replace(about, text=text, log=None), [WhyIdle(run.dag_id)])
    event = sent[-1]
    about = replace(about, uri=event.asset.uri, value=str(sought), event_id=event.id)
    if isinstance(sought, date) and event.data_date != sought:
        dated = f"the data date {event.data_date}" if event.data_date else "no data date"
        text = f"{done}, but its event has {dated}, not {sought}"
        return Because(replace(about, code="other_date", text=text))
    text = f"{done} and sent event {event.id}, which is not among those that wait"
    fix = f"`headwater trace --event {event.id}` shows its fate; `events replay` sends it again"
    return Because(replace(about, code="event_not_pending", text=text, fix=fix))
