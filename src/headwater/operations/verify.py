"""Auditing the promises on one snapshot of a store, which may be in use."""

from collections.abc import Iterator

from headwater.model.breaches import Breach, Verification
from headwater.store.checks import soundness
from headwater.store.checks.events import check_events
from headwater.store.checks.limits import Limits
from headwater.store.checks.states import check_states
from headwater.store.database import Transaction
from headwater.store.sizes import count_history


def verify(tx: Transaction) -> Verification:
    """A store that cannot be read whole is not judged any further."""
    for check in (soundness.check_file, soundness.check_tables):
        if damage := tuple(check(tx)):
            return Verification(damage, (), {})
    unreadable = tuple(soundness.check_values(tx))
    dangling = tuple(soundness.check_references(tx))
    if unreadable or any(each.table in ("dag", "dag_run") for each in dangling):
        return Verification(unreadable + dangling, (), count_history(tx))
    promises = verify_promises(tx)
    others = (*soundness.check_counters(tx), *soundness.check_secrets(tx))
    return Verification(dangling + promises.breaches + others, promises.warnings, promises.counts)


def verify_promises(tx: Transaction) -> Verification:
    """The part of `verify` that the scheduler's decisions bear on."""
    limits = Limits(tx)
    return Verification(tuple(_broken(tx, limits)), tuple(limits.warnings()), count_history(tx))


def _broken(tx: Transaction, limits: Limits) -> Iterator[Breach]:
    yield from check_events(tx)
    yield from check_states(tx)
    yield from limits.breaches()
