"""When an asset is due, and what time and events make of its freshness."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.model.freshness import Freshness, FreshnessChange, FreshnessRule, FreshnessState
from headwater.rules.grids import CronGrid
from headwater.rules.option_values import write_duration


def begin(
    rule: FreshnessRule,
    last_event_at: datetime | None,
    now: datetime,
    told: FreshnessChange | None = None,
) -> Freshness:
    """An asset last `told` of as late still is, if its rule has only moved between files."""
    late = FreshnessState.LATE
    if told and (told.state, told.rule, told.last_event_at) == (late, rule, last_event_at):
        return Freshness(rule, now, late, told.at, told.due_at, last_event_at)
    due_at = _first_due(rule, last_event_at, now)
    return Freshness(rule, now, FreshnessState.FRESH, now, due_at, last_event_at)


def with_rule(old: Freshness, rule: FreshnessRule, now: datetime) -> Freshness:
    """A rule that a late asset meets is a recovery, so that every alert has its all-clear."""
    new = replace(old, rule=rule, due_at=_first_due(rule, old.last_event_at, old.began))
    if old.state is FreshnessState.LATE and new.due_at > now:
        return replace(new, state=FreshnessState.RECOVERED, since=now)
    return new


def at_time(old: Freshness, now: datetime) -> Freshness:
    if old.state is FreshnessState.LATE or now < old.due_at:
        return old
    return replace(old, state=FreshnessState.LATE, since=max(old.due_at, old.since))


def before_event(old: Freshness, at: datetime) -> Freshness:
    """An event may be the first news of a deadline that passed. One on the dot is in time."""
    return at_time(old, at) if at > old.due_at else old


def after_event(old: Freshness, at: datetime) -> Freshness:
    if old.last_event_at is not None and at <= old.last_event_at:
        return old
    was_late = old.state is FreshnessState.LATE
    state = FreshnessState.RECOVERED if was_late else FreshnessState.FRESH
    since = old.since if state is old.state else max(at, old.since)
    return Freshness(old.rule, old.began, state, since, _due_after(old.rule, at, was_late), at)


def alarm(freshness: Freshness) -> datetime | None:
    return None if freshness.state is FreshnessState.LATE else freshness.due_at


def is_news(old: Freshness, new: Freshness) -> bool:
    return new.state not in (old.state, FreshnessState.FRESH)


def _first_due(rule: FreshnessRule, last_event_at: datetime | None, began: datetime) -> datetime:
    if last_event_at is not None:
        return _due_after(rule, last_event_at, was_late=False)
    if isinstance(rule, timedelta):
        return began + rule
    return CronGrid([rule.expression], rule.zone).after(began)


def _due_after(rule: FreshnessRule, at: datetime, was_late: bool) -> datetime:
    """An event meets the coming cron time; one for a late asset meets the nearer one.

    So this morning's late data does not hide tomorrow's silence, and after a day that was missed
    altogether, data that comes just before the next deadline is in time for it.
    """
    if isinstance(rule, timedelta):
        return at + rule
    grid = CronGrid([rule.expression], rule.zone)
    coming = grid.at_or_after(at)
    if was_late and at - grid.before(coming) <= coming - at:
        return coming
    return grid.after(coming)


def describe_rule(rule: FreshnessRule) -> str:
    if not isinstance(rule, timedelta):
        return f"by {rule.expression} ({rule.zone})"
    return f"at most {write_duration(rule)} old"


def headline(change: FreshnessChange) -> str:
    verb = "is late" if change.state is FreshnessState.LATE else "has recovered"
    return f"Asset {change.name} {verb}"


def account(change: FreshnessChange) -> str:
    """The text of its alert and of its live line."""
    last = change.last_event_at
    sentences = [
        f"{headline(change)}: it must be {_demand(change.rule)}, "
        f"and was due at {_moment(change.due_at)}.",
        f"Its last event was at {_moment(last)}." if last else "It has never had an event.",
    ]
    if change.held_up:
        lead = "Held up" if change.state is FreshnessState.LATE else "It had held up"
        sentences.append(f"{lead}: {', '.join(change.held_up)}.")
    return " ".join(sentences)


def _demand(rule: FreshnessRule) -> str:
    return describe_rule(rule) if isinstance(rule, timedelta) else f"updated {describe_rule(rule)}"


def _moment(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
