"""Why something waits, as the rules state it."""

from headwater.model.base import Record


class Reason(Record, frozen=True):
    code: str
    """Stable, for programs."""
    text: str
    """For people."""
