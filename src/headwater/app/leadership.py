"""A scheduler's life among others: standing by, leading, and standing by again if it is deposed."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from headwater.app.beating import LOOK_SECONDS, Beater
from headwater.app.log_shipper import LogShipper
from headwater.app.peer_process import PeerProcess
from headwater.app.signals import StopRequests
from headwater.executors.broker import CeleryBroker
from headwater.executors.followed import FollowedExecutor
from headwater.model.errors import ConflictError, DeposedError, UnavailableError
from headwater.model.happenings import Happening, RoleChanged, TaskEnded, Trouble
from headwater.model.settings import Settings
from headwater.operations.answers import answer
from headwater.operations.installation import publish_project
from headwater.scheduler.candidacy import Candidacy
from headwater.scheduler.loop import Scheduler
from headwater.scheduler.standby import Standby
from headwater.store.database import Database
from headwater.store.migrations import migrate
from headwater.store.seats import refusal


class Leadership:
    """On SQLite there is no standing by: the first `step` leads, or raises `ConflictError`."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        executor: FollowedExecutor,
        listener: Callable[[Happening], None],
        *,
        is_alone: bool,
    ) -> None:
        """`is_alone` is for `up`, whose server shares its home, and which joins no other leader."""
        self._settings, self._database, self._listener = settings, database, listener
        self._is_alone = self._refuses_to_wait = is_alone
        self._broker = CeleryBroker(settings.broker_url) if settings.broker_url else None
        ships = self._broker is not None or (not is_alone and not database.sqlite_file)
        self._logs = LogShipper(database, settings.home) if ships else None
        self._is_ready = False
        self._told: object = None
        self._begin_term(executor)

    def step(self, wake_on: Sequence[int] = ()) -> None:
        """Wait for news or one of the descriptors, then take a turn or look at the leader."""
        if self._beater is not None:
            self._beater.note_progress()
        try:
            if self.scheduler is None:
                self._stand_by(wake_on)
            else:
                self._lead(self.scheduler, wake_on)
        except DeposedError:
            self._term.close()
            self._say("Another scheduler has taken over. This one has killed its processes.")
            self._begin_term(FollowedExecutor(self._settings, watch=True))
        except UnavailableError as error:
            self._tell_once(
                "outage", Trouble(datetime.now(UTC), f"{error} Headwater waits for it.")
            )
            time.sleep(LOOK_SECONDS)

    def declare_ready(self) -> None:
        """Let the health check pass whenever this scheduler leads and has loaded its files."""
        self._is_ready = True

    def drain(self, stops: StopRequests) -> None:
        """Start nothing more, and wait for running tasks until a second request to stop."""
        if (scheduler := self.scheduler) is None:
            return
        scheduler.drain()
        if (count := scheduler.busy_processes) and stops.count() == 1:
            self._say(f"Waiting for running tasks ({count}). Ctrl-C again stops at once.")
            if not self._is_alone and self._candidacy is not None:
                self._say("Until then nothing new starts, and no standby takes over.")
        while self.scheduler is scheduler and scheduler.busy_processes and stops.count() == 1:
            self.step([stops.descriptor])

    def close(self) -> None:
        self._term.close()
        if self._broker is not None:
            self._broker.close()
        if self._logs is not None:
            self._logs.close()

    def _begin_term(self, executor: FollowedExecutor) -> None:
        self._term = ExitStack()
        self._executor = self._term.enter_context(closing(executor))
        self._standby = Standby(self._database, executor, answer)
        self.scheduler: Scheduler | None = None
        self._peers: PeerProcess | None = None
        self._candidacy: Candidacy | None = None
        self._beater: Beater | None = None
        if self._logs is not None:
            executor.follow_logs(self._logs)
        if not self._database.sqlite_file:
            self._candidacy = Candidacy(self._database, self._settings.takeover_seconds)
            self._beater = self._term.enter_context(closing(Beater(self._candidacy)))

    def _stand_by(self, wake_on: Sequence[int]) -> None:
        candidacy = self._candidacy
        if candidacy is None or candidacy.may_lead:
            try:
                self._take_over()
                return
            except ConflictError:
                if candidacy is None or (self._refuses_to_wait and candidacy.leader is None):
                    raise
        assert self._beater is not None
        if self._beater.outage is not None:
            raise UnavailableError(self._beater.outage)
        if self._refuses_to_wait:
            if candidacy.has_heard_the_leader:
                raise refusal(self._database)
        elif leader := candidacy.leader:
            change = RoleChanged(datetime.now(UTC), False, leader.hostname, leader.pid)
            self._tell_once(leader.id, change)
        self._standby.step(LOOK_SECONDS / 2, wake_on)
        candidacy.is_loaded = candidacy.is_loaded or self._executor.is_settled(float("inf"))

    def _take_over(self) -> None:
        if not self._refuses_to_wait:
            migrate(self._database)  # It refuses a store that a newer release has since upgraded.
        scheduler = Scheduler(
            self._settings,
            self._database,
            self._executor,
            answer,
            self._hear,
            broker=self._broker,
            candidacy=self._candidacy,
            news=self._standby.hand_over(),
        )
        self.scheduler = self._term.enter_context(closing(scheduler))
        if not self._refuses_to_wait:
            self._tell_once("leading", RoleChanged(datetime.now(UTC), True))
        self._refuses_to_wait = False

    def _lead(self, scheduler: Scheduler, wake_on: Sequence[int]) -> None:
        if self._peers is None:
            if not (self._is_alone and self._database.sqlite_file):
                with self._database.write() as tx:
                    publish_project(tx, self._settings)
            peers = PeerProcess(self._settings, self._database)
            self._peers = self._term.enter_context(closing(peers))
        if self._is_ready and scheduler.is_loaded:
            scheduler.declare_ready()
            if self._candidacy is not None:
                self._candidacy.is_loaded = True
            if (code := self._peers.keep_running()) is not None:
                self._say(f"The process for peers ended with code {code}, and was restarted.")
        scheduler.step(wake_on)

    def _hear(self, happening: Happening) -> None:
        if self._logs is not None and isinstance(happening, TaskEnded) and happening.log_path:
            self._logs.ship_once(happening.log_path)
        self._listener(happening)

    def _say(self, message: str) -> None:
        self._listener(Trouble(datetime.now(UTC), message))

    def _tell_once(self, subject: object, happening: Happening) -> None:
        if subject != self._told:
            self._told = subject
            self._listener(happening)
