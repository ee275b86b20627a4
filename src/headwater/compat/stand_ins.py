"""What a file gets when it imports a name that Headwater does not have."""

from headwater.sdk.gaps import Gap, StandIn


def stand_in(name: str, gap: Gap, *, quietly: bool) -> object:
    if not quietly:
        gap.report(name)
    if name.endswith(".hookimpl"):
        return _unregistered
    return StandIn.of(name, gap)


def _unregistered(function: object = None, **options: object) -> object:
    """`@hookimpl` runs at import, and a function that nothing calls does no harm."""
    return _unregistered if function is None else function
