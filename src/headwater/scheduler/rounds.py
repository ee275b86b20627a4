"""A round of the workers, once a second: who is there, what is lost, and who is silent."""

from collections import defaultdict
from datetime import timedelta

from headwater.executors.protocol import Broker
from headwater.model.happenings import Trouble
from headwater.model.remote import BrokerState, Presence, Worker
from headwater.rules.admission import dag_obstacle
from headwater.rules.queues import queue_limit
from headwater.scheduler import assigning
from headwater.scheduler.outposts import Outpost
from headwater.scheduler.turn import Turn
from headwater.store import assignments, workers

_ROUND = timedelta(seconds=1)
_OUTAGE_ROUNDS = 3
"""A gap this long, in the rounds or in the servers' pulse, was an outage."""
_RESEND_ROUNDS = 3
_REMEMBERED = timedelta(days=1)


def make_round(turn: Turn) -> None:
    outposts, broker = turn.board.outposts, turn.situation.broker
    if broker is None and not outposts.by_instance:
        outposts.next_round = None
        return
    gap = None if outposts.round_at is None else turn.now - outposts.round_at
    if gap is not None and timedelta() <= gap < _ROUND:
        return
    outposts.round += 1
    outposts.round_at, outposts.next_round = turn.now, turn.now + _ROUND
    outposts.resting = {k: until for k, until in outposts.resting.items() if until > outposts.round}
    if broker is not None:
        _survey(turn, broker)
        _take_back_surplus(turn)
    _rescue_silent(turn, was_away=gap is None or abs(gap) > _OUTAGE_ROUNDS * _ROUND)


def _unclaimed(turn: Turn) -> dict[str, list[Outpost]]:
    """By queue, in the order of their latest messages."""
    found = defaultdict(list)
    for outpost in turn.board.outposts.by_instance.values():
        if outpost.assignment.worker is None:
            found[outpost.assignment.queue].append(outpost)
    return found


def _survey(turn: Turn, broker: Broker) -> None:
    outposts, unclaimed = turn.board.outposts, _unclaimed(turn)
    survey = broker.survey(unclaimed.keys())
    if survey is None:
        return
    if (survey.trouble is None) != (outposts.broker_trouble is None):
        outposts.broker_trouble = survey.trouble
        workers.set_broker(turn.tx, BrokerState(broker.label, survey.trouble))
        message = (
            f"{survey.trouble} Tasks wait for it." if survey.trouble else "The broker is back."
        )
        turn.happenings.append(Trouble(turn.now, message))
    for presence in {each.id: each for each in survey.presences}.values():
        _note_presence(turn, presence)
    for queue, depth in survey.depths.items():
        _send_lost_again(turn, unclaimed.get(queue, []), depth)


def _note_presence(turn: Turn, presence: Presence) -> None:
    known = turn.board.outposts.workers
    if presence.id not in known:
        workers.forget_workers(turn.tx, turn.now - _REMEMBERED)
        for old in [each for each in known.values() if each.seen_at < turn.now - _REMEMBERED]:
            del known[old.presence.id]
    known[presence.id] = Worker(presence, turn.now)
    workers.note_worker(turn.tx, known[presence.id])


def _send_lost_again(turn: Turn, unclaimed: list[Outpost], depth: int) -> None:
    """A queue gives its oldest first, so those beyond its depth have left it and come to nothing.

    It is only ever filled up to one message for each, however long they wait.
    """
    this_round = turn.board.outposts.round
    surveyed = [each for each in unclaimed if each.sent_in_round < this_round - 1]
    for outpost in surveyed[: max(len(surveyed) - depth, 0)]:
        if this_round - outpost.sent_in_round >= _RESEND_ROUNDS:
            assigning.send(turn, outpost)


def _take_back_surplus(turn: Turn) -> None:
    """Those of a DAG that has been paused, and those whose workers have gone."""
    board = turn.board
    for queue, unclaimed in _unclaimed(turn).items():
        limit = queue_limit(queue, board.outposts.workers.values(), turn.now)
        for place, outpost in enumerate(unclaimed):
            if place >= limit or dag_obstacle(board.dags[outpost.run.dag_id]):
                assigning.withdraw(turn, outpost)


def _rescue_silent(turn: Turn, *, was_away: bool) -> None:
    """Silence counts only while a server shows that it could have heard, and starts anew after."""
    outposts = turn.board.outposts
    if not outposts.by_instance:
        return
    before, outposts.pulses = outposts.pulses, workers.count_pulses(turn.tx)
    is_heard = before not in (None, outposts.pulses)
    outposts.rounds_without_pulse = 0 if is_heard else outposts.rounds_without_pulse + 1
    was_away |= outposts.rounds_without_pulse >= _OUTAGE_ROUNDS
    limit_seconds = turn.situation.settings.worker_timeout_seconds
    for instance_id, beats in assignments.count_beats(turn.tx).items():
        outpost = outposts.by_instance[instance_id]
        if was_away or beats != outpost.beats:
            outpost.beats, outpost.silent_rounds = beats, 0
        elif is_heard:
            outpost.silent_rounds += 1
        if outpost.silent_rounds * _ROUND.total_seconds() >= limit_seconds:
            silence = f"Worker {outpost.assignment.worker} sent no heartbeat for {limit_seconds} s"
            with turn.working_on(outpost.subject):
                assigning.end(turn, outpost, f"{silence}, so the attempt was lost.")
