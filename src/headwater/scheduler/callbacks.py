"""Running the callbacks that are owed, each in a process of its own."""

from dataclasses import dataclass
from datetime import timedelta

from headwater.executors.protocol import Code
from headwater.model.happenings import Trouble
from headwater.model.jobs import JobReport, RunCallback
from headwater.model.logs import callback_log, task_log
from headwater.model.notices import NotForked
from headwater.model.runs import Run
from headwater.rules.attempts import TIME_FOR_CALLBACKS
from headwater.scheduler import duties
from headwater.scheduler.code import code_for
from headwater.scheduler.turn import Turn
from headwater.store import callbacks, deliveries, runs

_AT_ONCE = 8
_LOOK_AGAIN_AFTER = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Calling:
    callback: callbacks.Callback
    run: Run
    code: Code

    def on_forked(self, turn: Turn, ticket: int) -> None:
        owed, home = self.callback, turn.situation.settings.home
        turn.board.callbacks.pop(owed.id, None)
        if not callbacks.take_callback(turn.tx, owed.id):
            turn.dismiss(ticket)
            return
        log = (
            task_log(home, self.run, owed.instance)
            if owed.instance
            else callback_log(home, self.run)
        )
        events = tuple(deliveries.triggering_events(turn.tx, self.run.id))
        job = RunCallback(
            self.run, log, owed.reason, events, owed.instance, owed.deadline, owed.due_at
        )
        turn.send(ticket, job, TIME_FOR_CALLBACKS)

    def on_not_forked(self, turn: Turn, notice: NotForked) -> None:
        if notice.file_broken and self.code.source is not None:
            turn.board.callbacks.pop(self.callback.id, None)
            callbacks.take_callback(turn.tx, self.callback.id)
            self._complain(turn, notice.reason)
        else:
            turn.board.callback_timers.set(self.callback.id, turn.now + _LOOK_AGAIN_AFTER)

    def on_report(self, turn: Turn, ticket: int, report: JobReport) -> None:
        turn.finish(ticket, TIME_FOR_CALLBACKS)
        if report.error is not None:
            self._complain(turn, report.error)

    def on_overdue(self, turn: Turn, ticket: int) -> None:
        self._complain(turn, f"it ran for more than {TIME_FOR_CALLBACKS}, and was killed")

    def on_exit(self, turn: Turn, how: str) -> None:
        self._complain(turn, f"its process {how}")

    def _complain(self, turn: Turn, cause: str) -> None:
        message = f"A callback of {self.run.dag_id} for run {self.run.run_id} failed: {cause}"
        turn.happenings.append(Trouble(turn.now, message))


def start_due_callbacks(turn: Turn) -> None:
    board = turn.board
    board.due_callbacks.update(dict.fromkeys(board.callback_timers.take_due(turn.now)))
    if not board.due_callbacks:
        return
    posts = turn.roster.posts.values()
    calling = {post.work.callback.id for post in posts if isinstance(post.work, Calling)}
    for callback_id in list(board.due_callbacks):
        if len(calling) >= _AT_ONCE:
            return
        del board.due_callbacks[callback_id]
        owed = board.callbacks.get(callback_id)
        if owed is None:
            continue
        duty = duties.of_callback(owed.id, owed.dag_run_id)
        if until := turn.rests_until(duty):
            board.callback_timers.set(owed.id, until)
            continue
        with turn.working_on(duty):
            if owed.id not in calling and _start(turn, owed):
                calling.add(owed.id)


def _start(turn: Turn, owed: callbacks.Callback) -> bool:
    run = runs.get_run(turn.tx, owed.dag_run_id)
    if run is None or owed not in callbacks.owed_callbacks(turn.tx, owed.dag_run_id):
        del turn.board.callbacks[owed.id]
        return False
    code = code_for(turn, run, turn.shape_of(run), owed.instance.task_id if owed.instance else None)
    if code is None:
        turn.board.callback_timers.set(owed.id, turn.now + _LOOK_AGAIN_AFTER)
        return False
    turn.hire(Calling(owed, run, code), code)
    return True
