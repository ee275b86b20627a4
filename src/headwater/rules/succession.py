"""When a standby may take over. It counts the leader's beats, and compares no two clocks."""

from headwater.model.base import Record

OUTAGE_GRACE_SECONDS = 7.0
"""The leader could not reach the store either, and may be slower to get back."""
_LONGEST_GAP_SECONDS = 1.0
"""A longer gap between two looks means that the store or the standby itself stood still."""


class Vigil(Record, frozen=True):
    """What a standby has seen. Its times are by the standby's own steady clock."""

    leader: str | None = None
    beats: int = 0
    looked_at: float = 0.0
    silence_seconds: float = 0.0
    has_heard_a_beat: bool = False


def after_look(vigil: Vigil, leader: str, beats: int, now: float) -> Vigil:
    if vigil.leader is None:
        return Vigil(leader, beats, now, vigil.silence_seconds)
    if (leader, beats) != (vigil.leader, vigil.beats):
        return Vigil(leader, beats, now, has_heard_a_beat=True)
    silence = vigil.silence_seconds + min(now - vigil.looked_at, _LONGEST_GAP_SECONDS)
    return Vigil(leader, beats, now, silence, vigil.has_heard_a_beat)


def after_outage() -> Vigil:
    return Vigil(silence_seconds=-OUTAGE_GRACE_SECONDS)
