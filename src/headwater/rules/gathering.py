"""Gathering a DAG's pending deliveries into runs.

Deliveries fall into groups: one for each matched value or partition key, or else a single one.
A group goes when the condition holds for it and its burst is over, or when its deadline has come.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from headwater.model.assets import AssetPointer, Condition
from headwater.model.base import Record
from headwater.model.definitions import Schedule
from headwater.model.events import Delivery, Event, Lull
from headwater.model.options import CronTime, Gathering
from headwater.rules.conditions import Evaluation, evaluate, pointers_to
from headwater.rules.grids import CronGrid
from headwater.rules.listening import match_value

_AT_ONCE = datetime.min.replace(tzinfo=UTC)


class Stock(Record, frozen=True):
    """What is known of a DAG's inputs."""

    pending: Sequence[Delivery] = ()
    taken: Mapping[str, Sequence[Event]] = {}
    """For each matched value that has had a run: the newest event of each asset that runs took."""
    lulls: Sequence[Lull] = ()
    late: Sequence[str] = ()
    """The inputs that the latest run went without."""
    round_ends: datetime | None = None
    """The cron deadline by which a run is owed, if values are not matched."""
    running: Mapping[str, int] = {}
    """By matched value, the id of its running run."""


class Batch(Record, frozen=True):
    """What one run takes."""

    deliveries: tuple[Delivery, ...]
    key: str | None = None
    carried: tuple[Event, ...] = ()
    """In a correction, the other inputs' events, which an earlier run of the value took too."""
    missing: tuple[str, ...] = ()
    deadline: datetime | None = None
    """Set if it goes because this has come."""

    @property
    def events(self) -> tuple[Event, ...]:
        events = {event.id: event for event in (*self.carried, *(d.event for d in self.deliveries))}
        return tuple(events[event_id] for event_id in sorted(events))

    @property
    def since(self) -> datetime:
        """How long it has waited, for taking turns with the clock."""
        return self.deliveries[0].arrived if self.deliveries else self.newest

    @property
    def newest(self) -> datetime:
        moments = [delivery.event.timestamp for delivery in self.deliveries]
        return max(moments if self.deadline is None else [self.deadline, *moments])


class Group(Record, frozen=True):
    key: str | None
    deliveries: tuple[Delivery, ...]
    carried: tuple[Event, ...]
    besides: frozenset[AssetPointer]
    """The inputs that count without a delivery: carried ones, and those with nothing new."""
    evaluation: Evaluation
    goes_at: datetime | None
    """When it goes if nothing more comes; None for never."""
    behind: int | None = None
    """The id of the run that a correction waits for, which could otherwise overwrite its work."""


def pointers_of(event: Event) -> tuple[AssetPointer, ...]:
    return pointers_to(event.asset.uri, event.asset.name, event.aliases)


def key_of(schedule: Schedule, delivery: Delivery) -> str | None:
    if schedule.gathering.match is not None:
        return match_value(schedule.gathering.match, delivery.event)
    return delivery.route.key if schedule.partitioning and delivery.route else None


def groups_of(schedule: Schedule, stock: Stock, now: datetime) -> list[Group]:
    """Oldest first. A delivery that has yet to be given its key is in none."""
    if schedule.condition is None:
        return []
    keyed = is_keyed(schedule)
    by_key: dict[str | None, list[Delivery]] = {} if keyed else {None: []}
    for delivery in stock.pending:
        key = key_of(schedule, delivery)
        if key is not None or not keyed:
            by_key.setdefault(key, []).append(delivery)
    lulled: dict[str | None, set[AssetPointer]] = defaultdict(set)
    for lull in stock.lulls:
        if keyed or not is_expired(schedule.gathering, lull.at, now):
            lulled[lull.key].update(pointers_to(lull.uri, lull.name))
    return [
        _group(schedule.condition, schedule, stock, key, deliveries, lulled[key])
        for key, deliveries in by_key.items()
    ]


def _group(
    condition: Condition,
    schedule: Schedule,
    stock: Stock,
    key: str | None,
    deliveries: Sequence[Delivery],
    lulled: set[AssetPointer],
) -> Group:
    taken = stock.taken.get(key, ()) if key is not None else ()
    # A replay can bring an event that is older than one which a run has taken.
    renewed = {each.event.asset.id: each.event.id for each in sorted(deliveries, key=_event_id)}
    carried = tuple(event for event in taken if event.id > renewed.get(event.asset.id, 0))
    besides = frozenset(lulled.union(*map(pointers_of, carried)))
    evaluation = evaluate(condition, besides | _come(deliveries))
    options, moments = schedule.gathering, [_deadline(schedule, stock, deliveries)]
    if deliveries and (evaluation.met or (taken and options.wait_until is not None)):
        moments.append(_burst_end(condition, options, deliveries, besides))
    behind = None if key is None else stock.running.get(key)
    goes_at = min(filter(None, moments), default=None) if behind is None else None
    return Group(key, tuple(deliveries), carried, besides, evaluation, goes_at, behind)


def _event_id(delivery: Delivery) -> int:
    return delivery.event.id


def _come(deliveries: Iterable[Delivery]) -> set[AssetPointer]:
    """An asset that is rolled up has come only once enough of its keys have."""
    by_asset: dict[tuple[AssetPointer, ...], list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        by_asset[pointers_of(delivery.event)].append(delivery)
    return {p for pointers, some in by_asset.items() if not missing_keys(some) for p in pointers}


def missing_keys(deliveries: Sequence[Delivery]) -> list[str]:
    """Of one asset's deliveries for one key: the keys still to come, if too few have."""
    route = deliveries[-1].route if deliveries else None
    if route is None or not route.expected:
        return []
    come = {(d.route and d.route.counts_as) or d.event.partition_key for d in deliveries}
    absent = [key for key in route.expected if key not in come]
    return absent if len(route.expected) - len(absent) < route.needed else []


def _burst_end(
    condition: Condition,
    options: Gathering,
    deliveries: Sequence[Delivery],
    besides: frozenset[AssetPointer],
) -> datetime:
    if options.debounce is None or len(deliveries) >= (options.max_events or len(deliveries) + 1):
        return _AT_ONCE
    quiet_at = max(delivery.arrived for delivery in deliveries) + options.debounce
    if options.max_wait is None:
        return quiet_at
    # Time spent waiting for another input is not time held back by the burst.
    enough = _fewest(condition, besides, deliveries, 0) or deliveries[:1]
    return min(quiet_at, enough[-1].arrived + options.max_wait)


def _deadline(schedule: Schedule, stock: Stock, deliveries: Sequence[Delivery]) -> datetime | None:
    options = schedule.gathering
    if options.wait_until is None:
        return None
    if has_rounds(schedule):
        return stock.round_ends
    first = next(_on_time(deliveries, stock.late), None)
    if first is None:
        return None
    if isinstance(options.wait_until, timedelta):
        return first.arrived + options.wait_until
    return cron_after(options.wait_until, first.arrived)


def _on_time(deliveries: Iterable[Delivery], late: Iterable[str]) -> Iterator[Delivery]:
    """An input that the last run went without opens no round by finally coming."""
    awaited = set(late)
    for delivery in deliveries:
        names = {pointer.value for pointer in pointers_of(delivery.event)}
        if awaited.isdisjoint(names):
            yield delivery
        awaited -= names


def cron_after(time: CronTime, moment: datetime) -> datetime:
    return CronGrid([time.expression], time.zone).after(moment)


def is_keyed(schedule: Schedule) -> bool:
    return schedule.gathering.match is not None or schedule.partitioning is not None


def has_rounds(schedule: Schedule) -> bool:
    """Whether one run is owed by each time of a cron, whatever has come."""
    return isinstance(schedule.gathering.wait_until, CronTime) and not is_keyed(schedule)


def round_end(
    schedule: Schedule, current: datetime | None, ran: bool, now: datetime
) -> datetime | None:
    """The next deadline by which a run is owed. A run before a deadline has paid for it."""
    time, ends = schedule.gathering.wait_until, current
    if not isinstance(time, CronTime) or not has_rounds(schedule):
        return None
    if ends is None or ran:
        ends = cron_after(time, now)
        ends = cron_after(time, ends) if current and current > now else ends
    if schedule.start_date is not None and ends < schedule.start_date:
        ends = CronGrid([time.expression], time.zone).at_or_after(schedule.start_date)
    return None if schedule.end_date is not None and ends > schedule.end_date else ends


def is_expired(options: Gathering, arrived: datetime, now: datetime) -> bool:
    return options.expire_after is not None and arrived + options.expire_after <= now


def batches_of(schedule: Schedule, groups: Iterable[Group], now: datetime) -> Iterator[Batch]:
    """The runs that are due. Of a group that is cut into several, as many as are asked for."""
    for group in groups:
        if group.goes_at is None or group.goes_at > now or schedule.condition is None:
            continue
        if not group.evaluation.met:
            missing = tuple(pointer.value for pointer in group.evaluation.missing)
            some = group.deliveries[: schedule.gathering.max_events]
            deadline = None if group.goes_at is _AT_ONCE else group.goes_at
            yield Batch(some, group.key, group.carried, missing, deadline)
        elif not group.deliveries:
            yield Batch((), group.key, deadline=group.goes_at)
        else:
            yield from _cut(schedule, schedule.condition, group)


def _cut(schedule: Schedule, condition: Condition, group: Group) -> Iterator[Batch]:
    options = schedule.gathering
    whole = schedule.batch or schedule.gated or options.match is not None
    most = options.max_events if whole else 1
    if most is None or most >= len(group.deliveries):
        yield Batch(group.deliveries, group.key, group.carried)
        return
    if whole or group.besides:
        # What is left over is judged afresh once this run has been made.
        yield Batch(
            _fewest(condition, group.besides, group.deliveries, most), group.key, group.carried
        )
        return
    rest = list(group.deliveries)
    while some := _fewest(condition, group.besides, rest, most):
        yield Batch(some, group.key)
        for delivery in some:
            rest.remove(delivery)


def _fewest(
    condition: Condition,
    besides: frozenset[AssetPointer],
    deliveries: Sequence[Delivery],
    most: int,
) -> tuple[Delivery, ...]:
    """The oldest that meet the condition, filled up to `most`; none if it cannot be met."""
    come = set(besides)
    chosen: dict[int, Delivery] = {}
    for delivery in deliveries:
        if not chosen or not come.issuperset(pointers_of(delivery.event)):
            chosen[delivery.id] = delivery
            come.update(pointers_of(delivery.event))
            if evaluate(condition, come).met:
                break
    else:
        return ()
    # Under `(a & b) | (c & d)`, an old `a` is of no use to a run that `c` and `d` start.
    for spare in list(chosen)[:-1] if len(chosen) > most > 0 else ():
        others = (p for i, d in chosen.items() if i != spare for p in pointers_of(d.event))
        if evaluate(condition, besides.union(others)).met:
            del chosen[spare]
    for delivery in deliveries:
        if len(chosen) >= most:
            break
        chosen[delivery.id] = delivery
    return tuple(chosen[delivery_id] for delivery_id in sorted(chosen))


def is_spent(group: Group) -> bool:
    """Every input said that it has nothing new, so the round is over without a run."""
    return group.evaluation.met and not group.deliveries


def next_change(schedule: Schedule, groups: Iterable[Group], now: datetime) -> datetime | None:
    """When a group goes, or a delivery expires, if nothing more comes."""
    moments: list[datetime | None] = []
    for group in groups:
        moments.append(group.goes_at)
        if group.deliveries and (life := schedule.gathering.expire_after) is not None:
            moments.append(min(delivery.arrived for delivery in group.deliveries) + life)
    return min((moment for moment in moments if moment and moment > now), default=None)
