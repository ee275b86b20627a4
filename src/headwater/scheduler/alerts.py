"""Emptying the outbox, each alert by a process of its own that depends on no DAG file."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from headwater.model.errors import HeadwaterError, UnavailableError
from headwater.model.freshness import Alert, AlertState
from headwater.model.happenings import Trouble
from headwater.model.jobs import JobReport, SendAlert
from headwater.model.logs import alert_log
from headwater.model.notices import NotForked
from headwater.rules.alerts import after_attempt, label_of, labelled
from headwater.rules.policies import NO_POLICY
from headwater.scheduler import duties
from headwater.scheduler.turn import Post, Turn
from headwater.store import alerts, policies

_AT_ONCE = 4
_TIME_TO_SEND = timedelta(seconds=60)
_TIME_TO_EXIT = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class Sending:
    alert: Alert

    def on_forked(self, turn: Turn, ticket: int) -> None:
        try:
            url = alerts.url_of(turn.tx, self.alert.id)
        except UnavailableError:
            raise
        except HeadwaterError as error:
            turn.dismiss(ticket)
            self._conclude(turn, str(error))
            return
        settings = turn.situation.settings
        importing = timedelta(seconds=settings.import_timeout_seconds if url is None else 0)
        job = SendAlert(self.alert, url, alert_log(settings.home, self.alert.change.uri))
        turn.send(ticket, job, _TIME_TO_SEND + importing)

    def on_not_forked(self, turn: Turn, notice: NotForked) -> None:
        self._conclude(turn, notice.reason)

    def on_report(self, turn: Turn, ticket: int, report: JobReport) -> None:
        turn.finish(ticket, _TIME_TO_EXIT)
        self._conclude(turn, report.error)

    def on_overdue(self, turn: Turn, ticket: int) -> None:
        self._conclude(turn, "It took too long, and its process was killed.")

    def on_exit(self, turn: Turn, how: str) -> None:
        self._conclude(turn, f"Its process {how}.")

    def _conclude(self, turn: Turn, error: str | None) -> None:
        alert = after_attempt(self.alert, error, turn.now)
        alerts.update_alert(turn.tx, alert)
        turn.board.outbox_alarm = turn.now
        if error is not None and (alert.attempts == 1 or alert.state is AlertState.FAILED):
            outlook = "It is given up." if alert.state is AlertState.FAILED else "It is retried."
            subject = f"Alert {alert.id} on {alert.change.name} did not reach {alert.destination}."
            turn.happenings.append(Trouble(turn.now, f"{subject} {error} {outlook}"))


def queue_alerts(turn: Turn, change_id: int, uri: str) -> None:
    tx, policy = turn.tx, turn.board.policies.get(uri, NO_POLICY)
    if policy.alerts is None:
        urls = {label_of(url): tx.cipher.seal(url) for url in turn.situation.settings.alerts}
    else:
        urls = policies.sealed_urls(tx, uri)
    for label, sealed in urls.items():
        alerts.queue_alert(tx, change_id, label, sealed, turn.now)
    for label, callback in labelled(policy.on_alert).items():
        alerts.queue_alert(tx, change_id, label, callback, turn.now)
    turn.board.outbox_alarm = turn.now


def send_due_alerts(turn: Turn) -> None:
    """The end of each attempt rings the alarm again."""
    board = turn.board
    if board.outbox_alarm is None or board.outbox_alarm > turn.now:
        return
    board.outbox_alarm = turn.rests_until(duties.OUTBOX)
    if board.outbox_alarm is None and not turn.situation.draining:
        with turn.working_on(duties.OUTBOX):
            board.outbox_alarm = _start_couriers(turn)


def _start_couriers(turn: Turn) -> datetime | None:
    """Gives the time at which the next alert falls due."""
    sending = {each.id for each in map(_alert_of, turn.roster.posts.values()) if each}
    later = []
    for alert in alerts.next_alerts(turn.tx, 2 * _AT_ONCE + len(turn.situation.resting)):
        due_at = turn.rests_until(duties.of_alert(alert.id)) or alert.next_attempt_at
        if due_at is not None and due_at > turn.now:
            later.append(due_at)
        elif alert.id not in sending and len(sending) < _AT_ONCE:
            sending.add(alert.id)
            turn.afterwards(turn.situation.executor.fork_courier, turn.enlist(Sending(alert)))
    return min(later, default=None)


def _alert_of(post: Post) -> Alert | None:
    return post.work.alert if isinstance(post.work, Sending) and not post.done else None
