"""The measurements in Prometheus's terms."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from headwater.model.freshness import FreshnessState
from headwater.model.metrics import HAND_OFF_BOUNDS_SECONDS, Metrics
from headwater.model.states import HOLDING_A_SLOT

_Kind = type[GaugeMetricFamily] | type[CounterMetricFamily]


class Families(Collector):
    def __init__(self, measured: Metrics) -> None:
        self._measured = measured

    def collect(self) -> Iterator[Metric]:
        for families in (_scheduler, _hand_offs, _freshness, _slots, _workers):
            yield from families(self._measured)


def _single(name: str, meaning: str, value: float, kind: _Kind = GaugeMetricFamily) -> Metric:
    return kind(f"headwater_{name}", meaning, value)


def _by(
    label: str,
    name: str,
    meaning: str,
    values: Mapping[str, float],
    kind: _Kind = GaugeMetricFamily,
) -> Metric:
    family = kind(f"headwater_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _scheduler(now: Metrics) -> Iterator[Metric]:
    yield _single("scheduler_healthy", "1 while /health answers 200.", now.is_healthy)
    age = now.schedulers[0].silence_seconds if now.schedulers else math.inf
    yield _single("scheduler_heartbeat_age_seconds", "Time since the last heartbeat.", age)
    live = [each for each in now.schedulers if each.is_live]
    counts = {role: sum(each.role == role for each in live) for role in ("leader", "standby")}
    yield _by("role", "schedulers", "Schedulers that are alive.", counts)
    labels = ["role", "hostname", "pid"]
    who = GaugeMetricFamily("headwater_scheduler_info", "1 for each of them.", labels=labels)
    for each in live:
        who.add_metric([each.role, each.hostname, str(each.pid)], 1)
    yield who
    yield _by("status", "dags", "DAGs.", now.dags_by_status)
    yield _single("import_errors", "DAG files that do not load.", now.broken_files)
    yield _by("state", "runs", "Runs that have not ended.", now.runs_by_state)
    yield _by("state", "task_instances", "Task instances under way.", now.tasks_by_state)
    # A rate misses the first of a kind unless its counter was there at zero before.
    zeros = {"success": 0, "failed": 0}
    runs, attempts = zeros | now.tally.runs_by_state, zeros | now.tally.attempts_by_state
    yield _by("state", "runs_ended", "Runs that the scheduler ended.", runs, CounterMetricFamily)
    yield _by("state", "attempts_ended", "Attempts that ended.", attempts, CounterMetricFamily)


def _hand_offs(now: Metrics) -> Iterator[Metric]:
    bounds = [*(str(float(bound)) for bound in HAND_OFF_BOUNDS_SECONDS), "+Inf"]
    yield HistogramMetricFamily(
        "headwater_hand_off_seconds",
        "From the event that completed a condition to the start of the run's first task.",
        buckets=list(zip(bounds, accumulate(now.tally.hand_offs), strict=True)),
        sum_value=now.tally.hand_off_seconds,
    )
    yield _single("events", "Asset events recorded.", now.events, CounterMetricFamily)
    counts = {each.dag_id: each.count for each in now.backlogs}
    yield _by("dag_id", "pending_deliveries", "Events that no run has taken yet.", counts)
    ages = {e.dag_id: (now.at - (e.oldest or now.at)).total_seconds() for e in now.backlogs}
    yield _by("dag_id", "oldest_pending_delivery_age_seconds", "The oldest one's wait.", ages)


def _freshness(now: Metrics) -> Iterator[Metric]:
    assets = now.freshness.items()
    late = {uri: each.state is FreshnessState.LATE for uri, each in assets}
    yield _single("late_assets", "Assets that are past their freshness rule.", sum(late.values()))
    yield _by("uri", "asset_late", "1 while the asset is past its freshness rule.", late)
    due = {uri: each.due_at.timestamp() for uri, each in assets}
    yield _by("uri", "asset_freshness_due_timestamp_seconds", "When it is or was due.", due)
    last = {uri: each.last_event_at.timestamp() for uri, each in assets if each.last_event_at}
    yield _by("uri", "asset_last_event_timestamp_seconds", "Its latest event.", last)


def _slots(now: Metrics) -> Iterator[Metric]:
    yield _single("slots", "Tasks that may run at once.", now.parallelism)
    used = sum(now.tasks_by_state[state] for state in HOLDING_A_SLOT)
    yield _single("slots_used", "Tasks that are queued or running.", used)
    sizes = {pool.name: math.inf if pool.slots < 0 else pool.slots for pool in now.pools}
    yield _by("pool", "pool_slots", "The pool's size.", sizes)
    yield _by(
        "pool", "pool_slots_used", "Slots that are held.", {p.name: p.used for p in now.pools}
    )


def _workers(now: Metrics) -> Iterator[Metric]:
    fleet = now.fleet
    if fleet.broker is None:
        return
    yield _single("broker_healthy", "1 while the scheduler reaches it.", not fleet.broker.trouble)
    yield _by("status", "workers", "Workers heard from in the last day.", fleet.counts)
    slots = {queue: 0 for each in fleet.workers for queue in each.queues}
    slots |= dict.fromkeys(fleet.unclaimed, 0)
    for worker in fleet.workers:
        for queue in worker.queues if worker.status == "live" else ():
            slots[queue] += worker.concurrency
    yield _by("queue", "queue_worker_slots", "Of the live workers that serve it.", slots)
    unclaimed = dict.fromkeys(slots, 0) | fleet.unclaimed
    yield _by("queue", "queue_unclaimed", "Attempts that no worker has started.", unclaimed)
