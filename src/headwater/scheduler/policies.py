"""Keeping assets' policies in step with the files, and holding tasks' events to them."""

from collections.abc import Callable, Collection, Sequence

from headwater.model.assets import ByAlias
from headwater.model.definitions import TaskDefinition
from headwater.model.events import NewEvent
from headwater.model.loading import FileLoad
from headwater.model.options import AssetPolicy
from headwater.rules import policies as rules
from headwater.rules.checks import vetted
from headwater.scheduler import freshness
from headwater.scheduler.turn import Turn
from headwater.store import assets, policies


def apply_policies(turn: Turn, file: str, load: FileLoad | None) -> None:
    """A file with errors takes nothing back: it may not have got as far as the asset."""
    tx = turn.tx
    declared = rules.policies_in(load) if load else {}
    withdrawn = set() if load and load.errors else policies.declared_by(tx, file) - declared.keys()
    for asset in rules.declared_in(load) if load else ():
        assets.declare_asset(tx, asset, turn.now)
    for uri, policy in declared.items():
        policies.declare_policy(tx, uri, file, policy)
    for uri in withdrawn:
        policies.withdraw_policy(tx, uri, file)
    if touched := declared.keys() | withdrawn:
        read_policies(turn, sorted(touched))
        for uri in sorted(touched):
            freshness.follow_rule(turn, uri)


def read_policies(turn: Turn, uris: Collection[str] | None) -> None:
    board = turn.board
    old = [board.policies.pop(uri, rules.NO_POLICY) for uri in uris or ()]
    new = policies.list_policies(turn.tx, uris)
    board.policies.update(new)

    def any_has(trait: Callable[[AssetPolicy], object], before: bool) -> bool:
        """All are looked at only if the last with this trait may have lost it."""
        if any(map(trait, new.values())):
            return True
        return any(map(trait, board.policies.values())) if any(map(trait, old)) else before

    board.reads_extras = any_has(_reads_extra, board.reads_extras)
    board.has_check_functions = any_has(lambda policy: policy.checks, board.has_check_functions)


def _reads_extra(policy: AssetPolicy) -> bool:
    return bool(policy.bounds or policy.from_extra)


def within_bounds(turn: Turn, new_events: Sequence[NewEvent]) -> list[NewEvent]:
    """With their warnings. Raises `CheckFailedError` if any breaks a blocking bound."""
    return [_within_bounds(turn, new) for new in new_events]


def _within_bounds(turn: Turn, new: NewEvent) -> NewEvent:
    name = new.asset.value
    found: list[AssetPolicy] = [new.definition.policy] if new.definition else []
    for asset in assets.find_assets(turn.tx, new.asset) if turn.board.reads_extras else ():
        name = asset.name
        found.append(turn.board.policies.get(asset.uri, rules.NO_POLICY))
    if not any(map(_reads_extra, found)):
        return new
    return vetted(new, name, rules.merged(found), from_task=True)


def needs_a_process(turn: Turn, task: TaskDefinition) -> bool:
    """One that does nothing gets a process only to run its outlets' check functions."""
    if not task.inert:
        return True
    return turn.board.has_check_functions and any(
        turn.board.policies.get(asset.uri, rules.NO_POLICY).checks
        for outlet in task.outlets
        if not isinstance(outlet, ByAlias)
        for asset in assets.find_assets(turn.tx, outlet)
    )
