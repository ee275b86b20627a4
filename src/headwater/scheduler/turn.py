"""One transaction of the scheduler, and what may only happen once it has committed."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from headwater.executors.ahead import ForksAhead
from headwater.executors.protocol import Broker, Code, Executor
from headwater.model.happenings import EventRecorded, Happening
from headwater.model.loading import FileLoad
from headwater.model.notices import Forked, NotForked, ProcessId
from headwater.model.runs import Dag, Run, TaskInstance
from headwater.model.settings import Settings
from headwater.model.states import TaskState
from headwater.rules.attempts import KILL_GRACE_SECONDS
from headwater.rules.gathering import pointers_of
from headwater.rules.listening import UNCHANGED
from headwater.rules.shapes import Shape
from headwater.scheduler.board import ActiveRun, Board
from headwater.scheduler.duties import Duty
from headwater.store import dags, listeners, tasks
from headwater.store.database import Transaction

Subject = tuple[str, str | None] | Duty
"""A DAG's id with that of one of its runs or None; or else a duty."""


class Work(Protocol):
    """What a process is for. Each kind answers the same five things that can befall it."""

    def on_forked(self, turn: "Turn", ticket: int) -> None: ...

    def on_not_forked(self, turn: "Turn", notice: NotForked) -> None: ...

    def on_report(self, turn: "Turn", ticket: int, report: Any) -> object:
        """Gives the answer."""

    def on_overdue(self, turn: "Turn", ticket: int) -> None:
        """It is about to be killed."""

    def on_exit(self, turn: "Turn", how: str) -> None:
        """Called only if it has neither reported nor been killed by the scheduler."""


class Post(Struct, frozen=True):
    """A process that has been asked for."""

    work: Work
    process: ProcessId | None = None
    deadline: datetime | None = None
    done: bool = False
    """It has reported or is being killed, so its end is no news."""


class Roster(Struct):
    """What is true of the processes, whatever the store says. A turn works on a copy."""

    posts: dict[int, Post] = {}
    last_ticket: int = 0
    triggers_sent: frozenset[str] = frozenset()
    triggerer_rests_until: datetime | None = None

    def copy(self) -> "Roster":
        return replace(self, posts=dict(self.posts))

    def adopt(self, work: Work, ticket: int) -> None:
        """Keep a post of a turn that failed."""
        self.posts[ticket] = Post(work)
        self.last_ticket = max(self.last_ticket, ticket)

    def next_deadline(self) -> datetime | None:
        moments = [self.triggerer_rests_until, *(post.deadline for post in self.posts.values())]
        return min(filter(None, moments), default=None)


@dataclass(slots=True)
class Situation:
    """What lasts as long as the scheduler does."""

    settings: Settings
    executor: Executor
    began: datetime
    unattended: bool = True
    """False for a one-off run, in which nothing is paused and no clock or watcher runs."""
    broker: Broker | None = None
    """With it, tasks are given to workers."""
    draining: bool = False
    loads: dict[str, FileLoad] = field(default_factory=dict)
    claimants: dict[str, set[str]] = field(default_factory=dict)
    """The files that define each DAG id."""
    ended: list[ProcessId] = field(default_factory=list)
    """Processes seen to end, whose rows go with the next heartbeat."""
    first_loads_done: bool = False
    resting: dict[Duty, datetime] = field(default_factory=dict)
    """Until when each duty that failed is set aside."""
    late_at_start: set[str] = field(default_factory=set)
    """Files that were there at the start, and were still importing when the rest were done."""
    report_in_hand: int | None = None
    """The id of the worker's report that is being stored, and so what to blame if a turn fails."""
    ahead: ForksAhead | None = field(init=False)

    def __post_init__(self) -> None:
        self.ahead = self.executor if isinstance(self.executor, ForksAhead) else None


@dataclass(slots=True)
class Turn:
    tx: Transaction
    now: datetime
    board: Board
    roster: Roster
    situation: Situation
    effects: list[Callable[[], None]] = field(default_factory=list)
    happenings: list[Happening] = field(default_factory=list)
    undoings: list[Callable[[], object]] = field(default_factory=list)
    """They take back its changes to the situation, if it fails."""
    subject: Subject | None = None
    """What it is working on, and so what to blame if it fails."""
    spares_taken: list[tuple[Work, Forked]] = field(default_factory=list)
    """Those processes are the scheduler's from then on, whether or not this commits."""
    secrets_changed: bool = False
    """The executor hears of it after the commit. Until then its spares may hold old values."""

    def afterwards(self, effect: Callable[..., None], *arguments: Any) -> None:
        self.effects.append(partial(effect, *arguments))

    @contextlib.contextmanager
    def working_on(self, subject: Subject | None) -> Iterator[None]:
        """If the block fails, the subject stays, and takes the blame."""
        outer, self.subject = self.subject, subject
        yield
        self.subject = outer

    def rests_until(self, duty: Duty) -> datetime | None:
        """None unless it has been set aside."""
        until = self.situation.resting.get(duty)
        return until if until is not None and until > self.now else None

    def is_loaded(self, dag: Dag) -> bool:
        """Whether this scheduler has seen the DAG's file. Until then its definition may be old."""
        return dag.file in self.situation.loads

    def shape_of(self, run: Run) -> Shape:
        if self.board.dags[run.dag_id].version_id == run.version_id:
            return self.board.shapes[run.dag_id]
        return Shape(dags.get_definition(self.tx, run.version_id))

    def save_dag(self, dag: Dag) -> None:
        if self.board.dags[dag.dag_id] != dag:
            dags.update_dag(self.tx, dag)
            self.board.dags[dag.dag_id] = dag

    def move(self, active: ActiveRun, changed: Sequence[TaskInstance]) -> None:
        tasks.move_instances(self.tx, [(active.instances[new.id], new) for new in changed])
        active.put(changed)
        if changed:
            self.board.changed_runs[active.run.id] = active.run

    def note_skips(self, active: ActiveRun, decided: Iterable[TaskInstance]) -> None:
        """Tell the consumers that count skips which outlets have nothing new."""
        skipped = sorted({each.task_id for each in decided if each.state is TaskState.SKIPPED})
        for outlet in dict.fromkeys(
            o for each in skipped for o in active.shape.tasks[each].outlets
        ):
            # Another branch, or another instance of a mapped task, may yet make it.
            makers = {t.task_id for t in active.shape.tasks.values() if outlet in t.outlets}
            theirs = (each for each in active.instances.values() if each.task_id in makers)
            if any(each.state is not TaskState.SKIPPED for each in theirs):
                continue
            told = listeners.announce_lull(self.tx, outlet, active.run, self.now)
            self.board.dirty_dags.update(dict.fromkeys(told))

    def publish(self, recorded: Sequence[EventRecorded]) -> None:
        for each in recorded:
            self.happenings.append(each)
            if each.event.aliases:
                self.board.flow = None
            if each.event.asset.uri in self.board.freshness:
                self.board.heard_events.append(each.event)
            for dag_id in each.delivered_to:
                sated = self.board.sated.get(dag_id)
                if not sated or pointers_of(each.event) not in sated:
                    self.board.dirty_dags[dag_id] = None
            lulled = (dag_id for dag_id, reason in each.dropped_for if reason == UNCHANGED)
            self.board.dirty_dags.update(dict.fromkeys(lulled))

    def enlist(self, work: Work) -> int:
        """Gives the ticket of a process that the caller is about to ask for."""
        self.roster.last_ticket += 1
        self.roster.posts[self.roster.last_ticket] = Post(work)
        return self.roster.last_ticket

    def hire(self, work: Work, code: Code | None) -> None:
        """Ask for a process: one forked from `code`, or without it the trigger process."""
        ticket = self.enlist(work)
        if code is None:
            self.afterwards(self.situation.executor.fork_triggerer, ticket)
        else:
            self.afterwards(self.situation.executor.fork, ticket, code)

    def hire_at_once(self, work: Work, code: Code, shared: bool, log_path: str) -> None:
        """As `hire`, but a process that is waiting is taken now, which saves a commit."""
        ticket, ahead = self.enlist(work), None if self.secrets_changed else self.situation.ahead
        if ahead is not None and (process := ahead.take_spare(ticket, code, shared, log_path)):
            self.spares_taken.append((work, Forked(ticket, process)))
        else:
            self.afterwards(self.situation.executor.fork, ticket, code)

    def send(self, ticket: int, message: object, within: timedelta | None) -> None:
        self.set_deadline(ticket, within)
        self.afterwards(self.situation.executor.send, ticket, message)

    def set_deadline(self, ticket: int, within: timedelta | None) -> None:
        deadline = None if within is None else self.now + within
        self.roster.posts[ticket] = replace(self.roster.posts[ticket], deadline=deadline)

    def finish(self, ticket: int, within: timedelta) -> None:
        """It has reported, and has this long to end."""
        post = self.roster.posts[ticket]
        self.roster.posts[ticket] = replace(post, done=True, deadline=self.now + within)

    def dismiss(self, ticket: int) -> None:
        self.roster.posts[ticket] = replace(self.roster.posts[ticket], done=True, deadline=None)
        self.afterwards(self.situation.executor.kill, ticket, KILL_GRACE_SECONDS)
