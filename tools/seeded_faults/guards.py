"""The product's guards, each with the change of code that removes it."""

from collections.abc import Callable
from typing import NamedTuple

from tools.seeded_faults.surgery import Cut
from tools.seeded_faults.world import has_a_standby, has_remote_workers


class Guard(NamedTuple):
    name: str
    cuts: tuple[Cut, ...]
    behind: str | None = None
    """The guard that it only backs up. It can be seen to work only when that one is gone too."""
    applies_to: Callable[[int], bool] = lambda seed: True
    """Which seeds have the part that it guards."""


def _guard(name, module, old, new, *more, behind=None):
    return Guard(name, (Cut(module, old, new), *more), behind)


_LOOP, _ATTEMPTS, _CALLS = "scheduler.loop", "scheduler.attempts", "operations.worker_calls"

_OF_SCHEDULERS = (
    _guard("lease check", "store.leases", "tx.execute(_HOLDER).scalar() != holder", "False"),
    _guard(
        "board reset after a failed commit",
        _LOOP,
        "self._board, None, None, None",
        "self._board, self._board, None, None",
    ),
    _guard("roster is copied for a turn", _LOOP, "self._roster.copy()", "self._roster"),
    _guard(
        "effects wait for the commit",
        "scheduler.turn",
        "self.effects.append(partial(effect, *arguments))",
        "effect(*arguments)",
    ),
    _guard("backing poll", _LOOP, "longest = self._poll_seconds if", "longest = 1e6 if"),
    _guard(
        "nudge with each change",
        "operations.changes",
        "leave_nudge(tx, Nudge(change.before.dag_id, change.before.id))",
        "pass",
    ),
    _guard("rescue at a start", _ATTEMPTS, "if i.id not in tended", "if False"),
    _guard("orphans are killed", _LOOP, "executor.kill_orphan(orphan)", "pass"),
    _guard(
        "files with work are imported",
        "scheduler.restarting",
        "turn.afterwards(turn.situation.executor.warm, dag.file)",
        "pass",
    ),
)

_OF_EVENTS = (
    _guard(
        "success and events in one transaction",
        _ATTEMPTS,
        "    ended = rules.reported(",
        "    tx.commit_early()\n    ended = rules.reported(",
    ),
    _guard(
        "events only on success",
        _ATTEMPTS,
        "report.outcome is Outcome.SUCCESS and report.events",
        "report.events",
    ),
    _guard(
        "run and its deliveries in one transaction",
        "scheduler.planning",
        "        _consume(turn, run, schedule, batch)",
        "        turn.tx.commit_early()\n        _consume(turn, run, schedule, batch)",
    ),
    _guard(
        "waiting groups are checked against the store",
        "scheduler.shelf",
        "unread.issuperset(ids) and ",
        "",
    ),
    _guard(
        "only a pending delivery is consumed",
        "store.deliveries",
        '_IS_AMONG, _C.state == "pending"',
        "_IS_AMONG",
        behind="waiting groups are checked against the store",
    ),
    _guard(
        "idempotency key",
        "scheduler.outside_events",
        "idempotency.keep_keys(tx, new_uses, now)",
        "pass",
    ),
    _guard("pause holds new runs", "scheduler.planning", "run_creation.standstill(dag)", "False"),
)

_OF_ATTEMPTS = (
    _guard(
        "fence on a local report",
        _ATTEMPTS,
        "instance and instance.attempt == self.number:",
        "instance and instance.attempt >= self.number:",
        Cut(_ATTEMPTS, "if instance.state in HOLDING_A_SLOT else None", ""),
    ),
    _guard(
        "fenced attempts are killed",
        _ATTEMPTS,
        "not post.done and post.work.current(turn) is None",
        "False",
    ),
    _guard(
        "instance moves only from its state and attempt",
        "store.tasks",
        '_is_unmoved(*map(sa.bindparam, ("which", "was", "fence")))',
        '_C.id == sa.bindparam("which"), *(sa.bindparam(n).is_not(None) for n in ("was", "fence"))',
        behind="nudge with each change",
    ),
    _guard(
        "no new attempt beside a dying one",
        "scheduler.dispatch",
        "occupied.add(post.work.instance_id)",
        "pass",
    ),
    _guard(
        "fence on a trigger's event",
        "scheduler.triggers",
        "and active.instances[instance_id].attempt == attempt",
        "",
    ),
    _guard(
        "a lost attempt uses a try",
        _ATTEMPTS,
        "                lose(turn, active, instance, reason)",
        "                turn.move(active, [replace(instance, state=TaskState.NONE)])",
    ),
    _guard("retries", "rules.attempts", "instance.try_number > instance.max_tries", "False"),
    _guard(
        "a callback is taken before it runs",
        "scheduler.callbacks",
        "if not callbacks.take_callback(turn.tx, owed.id):",
        "if False:",
    ),
)

_OF_LIMITS = (
    _guard("parallelism", "rules.admission", "self._total >= self._parallelism", "False"),
    _guard("pools", "rules.admission", "0 <= pool.slots < used + task.pool_slots", "False"),
    _guard("max_active_tasks", "rules.admission", "definition.max_active_tasks,", "None,"),
    _guard("max_active_tis_per_dag", "rules.admission", "task.max_active_per_dag,", "None,"),
    _guard("max_active_tis_per_dagrun", "rules.admission", "task.max_active_per_run,", "None,"),
    _guard("max_active_runs", "rules.run_creation", "else definition.max_active_runs", "else 99"),
    _guard("pause holds tasks", "rules.admission", "if dag.paused:", "if False:"),
)

_OF_WORKERS = (
    _guard(
        "the claim",
        _CALLS,
        "_require(require_attempt(tx, token), TaskState.QUEUED)",
        "require_attempt(tx, token)",
        Cut(
            "store.assignments",
            ', "token_digest": token_digest}\n    tx.execute(_UP',
            "}\n    tx.execute(_UP",
        ),
    ),
    _guard(
        "fence on a worker's report",
        "scheduler.assigning",
        "instance and instance.attempt == outpost.assignment.attempt:",
        "instance:",
        Cut("scheduler.assigning", "if instance.state in HOLDING_A_SLOT else None", ""),
    ),
    _guard(
        "a heartbeat calls off a fenced attempt",
        _CALLS,
        " and (each.assignment.reported or _is_current(each, TaskState.RUNNING))",
        "",
    ),
    _guard(
        "lost messages are sent again", "scheduler.rounds", "assigning.send(turn, outpost)", "pass"
    ),
    _guard("silent workers are given up", "scheduler.rounds", "outpost.silent_rounds += 1", "pass"),
    _guard(
        "heartbeats count", "scheduler.rounds", "was_away or beats != outpost.beats", "was_away"
    ),
    _guard(
        "workers' grace after an outage",
        "scheduler.rounds",
        "was_away or beats != outpost.beats",
        "beats != outpost.beats",
    ),
    _guard(
        "remote attempts survive a fail-over",
        _ATTEMPTS,
        "tended.update(turn.board.outposts.by_instance)",
        "pass",
    ),
)

_OF_STANDBYS = (
    _guard(
        "no effects once deposed",
        _LOOP,
        "            self._confirm_lead()\n            _after_commit",
        "            _after_commit",
    ),
    _guard(
        "standby waits for silence",
        "scheduler.candidacy",
        "vigil.silence_seconds >= leader.takeover_seconds",
        "True",
    ),
    _guard(
        "leader's grace after an outage",
        "rules.succession",
        "Vigil(silence_seconds=-OUTAGE_GRACE_SECONDS)",
        "Vigil()",
    ),
)

GUARDS = {
    guard.name: guard
    for guard in (
        *_OF_SCHEDULERS,
        *_OF_EVENTS,
        *_OF_ATTEMPTS,
        *_OF_LIMITS,
        *(each._replace(applies_to=has_a_standby) for each in _OF_STANDBYS),
        *(each._replace(applies_to=has_remote_workers) for each in _OF_WORKERS),
    )
}
