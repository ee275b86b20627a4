"""Asking a runner what a custom timetable or mapper says, without waiting for the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from headwater.executors.protocol import Code
from headwater.model.events import Delivery
from headwater.model.happenings import Trouble
from headwater.model.jobs import AskInterval, AskRoutes, AskTicks, JobReport, Routing
from headwater.model.notices import NotForked
from headwater.model.runs import Dag, Run
from headwater.model.states import RunState
from headwater.model.timetables import CustomTimetable, Interval
from headwater.scheduler.turn import Turn
from headwater.store import deliveries, runs

_AT_ONCE = 8
_EVENTS_PER_QUESTION = 500
_TIME_TO_EXIT = timedelta(seconds=5)
_ASK_AGAIN_AFTER = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Question:
    job: AskTicks | AskInterval | AskRoutes
    version_id: int
    dag_run_id: int = 0
    delivery_ids: tuple[int, ...] = ()

    def on_forked(self, turn: Turn, ticket: int) -> None:
        patience = timedelta(seconds=turn.situation.settings.import_timeout_seconds)
        turn.send(ticket, self.job, patience)

    def on_not_forked(self, turn: Turn, notice: NotForked) -> None:
        self._ask_again(turn, timedelta(seconds=1))
        _make_way(turn)

    def on_report(self, turn: Turn, ticket: int, report: JobReport) -> None:
        turn.finish(ticket, _TIME_TO_EXIT)
        self._conclude(turn, report)

    def on_overdue(self, turn: Turn, ticket: int) -> None:
        seconds = turn.situation.settings.import_timeout_seconds
        self._conclude(turn, JobReport(error=f"it gave no answer within {seconds:g} s"))

    def on_exit(self, turn: Turn, how: str) -> None:
        self._conclude(turn, JobReport(error=f"its process {how}"))

    def _ask_again(self, turn: Turn, after: timedelta) -> None:
        turn.board.quiet_until[self.job.dag_id, type(self.job)] = turn.now + after
        turn.board.question_timers.set(self.job.dag_id, turn.now + after)

    def _conclude(self, turn: Turn, report: JobReport) -> None:
        dag = turn.board.dags[self.job.dag_id]
        turn.board.dirty_dags[dag.dag_id] = None
        _make_way(turn)
        if report.error is not None:
            what = "partition mapper" if isinstance(self.job, AskRoutes) else "timetable"
            message = f"The custom {what} of DAG {dag.dag_id} failed: {report.error}"
            turn.happenings.append(Trouble(turn.now, message))
        if isinstance(self.job, AskInterval):
            self._store_interval(turn, report)
        elif isinstance(self.job, AskRoutes):
            self._store_routes(turn, report)
        elif dag.version_id == self.version_id and dag.last_tick == self.job.last:
            self._store_tick(turn, dag, report)

    def _store_tick(self, turn: Turn, dag: Dag, report: JobReport) -> None:
        tick, error = (report.ticks[0] if report.ticks else None), report.error
        if tick is not None and tick == dag.last_tick:
            tick, error = None, "it gave the same run twice"
        turn.save_dag(replace(dag, next_tick=dag.next_tick or tick, clock_error=error))
        if tick is None:
            self._ask_again(turn, _ASK_AGAIN_AFTER)

    def _store_interval(self, turn: Turn, report: JobReport) -> None:
        run = runs.get_run(turn.tx, self.dag_run_id)
        if run is not None and run.state is RunState.QUEUED:
            interval = report.interval or Interval(run.order_date, run.order_date)
            runs.move_run(turn.tx, run, replace(run, interval=interval))

    def _store_routes(self, turn: Turn, report: JobReport) -> None:
        if report.error is not None:
            self._ask_again(turn, _ASK_AGAIN_AFTER)
            return
        answers = dict(zip(self.delivery_ids, report.routings, strict=True))
        for delivery in deliveries.pending_deliveries(turn.tx, self.job.dag_id):
            if delivery.route is None and delivery.id in answers:
                apply_routing(turn, delivery, answers[delivery.id])


def _make_way(turn: Turn) -> None:
    turn.board.dirty_dags.update(turn.board.waiting_to_ask)
    turn.board.waiting_to_ask.clear()


def apply_routing(turn: Turn, delivery: Delivery, routing: Routing) -> None:
    if routing.routes:
        deliveries.route_delivery(turn.tx, delivery, routing.routes)
    else:
        reason = routing.error or "its partition key maps to no key of this DAG"
        deliveries.drop_deliveries(turn.tx, [delivery.id], reason, turn.now)


def _ask(turn: Turn, question: Question) -> None:
    """One of a kind for each DAG at a time. Its conclusion has the DAG looked at again."""
    dag_id, kind = question.job.dag_id, type(question.job)
    if turn.board.quiet_until.get((dag_id, kind), turn.now) > turn.now:
        return
    asked = [
        post.work.job
        for post in turn.roster.posts.values()
        if isinstance(post.work, Question) and not post.done
    ]
    if len(asked) >= _AT_ONCE:
        turn.board.waiting_to_ask[dag_id] = None
    elif not any(job.dag_id == dag_id and isinstance(job, kind) for job in asked):
        turn.hire(question, Code(turn.board.dags[dag_id].file))


def ask_next_tick(turn: Turn, dag: Dag) -> None:
    _ask(turn, Question(AskTicks(dag.dag_id, dag.last_tick), dag.version_id))


def ask_routes(turn: Turn, unrouted: Sequence[Delivery]) -> None:
    some = unrouted[:_EVENTS_PER_QUESTION]
    dag = turn.board.dags[some[0].dag_id]
    job = AskRoutes(dag.dag_id, tuple(delivery.event for delivery in some))
    _ask(turn, Question(job, dag.version_id, delivery_ids=tuple(d.id for d in some)))


def lacks_interval(turn: Turn, run: Run) -> bool:
    """Whether a queued run waits for a custom timetable to give its interval, which is asked."""
    timetable = turn.board.shapes[run.dag_id].definition.schedule.timetable
    if run.interval or run.logical_date is None or not isinstance(timetable, CustomTimetable):
        return False
    _ask(turn, Question(AskInterval(run.dag_id, run.logical_date), run.version_id, run.id))
    return True
