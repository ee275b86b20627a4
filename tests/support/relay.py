"""A real scheduler and store on a virtual clock, with a broker and workers that a test plays."""

import math
from collections import defaultdict, deque
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from headwater.executors.virtual import VirtualExecutor
from headwater.model.loading import FileLoad
from headwater.model.notices import Loaded
from headwater.model.queries import TriggerRun
from headwater.model.remote import Beat, Claim, Presence, Survey
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.answers import answer
from headwater.operations.trigger import trigger_run
from headwater.operations.worker_calls import send_pulse, serve_call
from headwater.scheduler.loop import Scheduler
from headwater.system.tokens import new_secret

TIMEOUT_SECONDS = 5


class HeldBroker:
    label = "redis://held"

    def __init__(self):
        self.queues = defaultdict(deque)
        self.presences = []
        self.trouble = None

    def publish(self, queue, token):
        if self.trouble is None:
            self.queues[queue].append(token)

    def survey(self, queues):
        if self.trouble is not None:
            return Survey(trouble=self.trouble)
        return Survey({name: len(self.queues[name]) for name in queues}, tuple(self.presences))


class Relay:
    def __init__(self, database, home, *definitions, **settings):
        self.database, self.broker, self.heard = database, HeldBroker(), []
        self.now, self._definitions = datetime.now(UTC), definitions
        runner = RunnerSettings(str(home), str(home))
        settings |= {"unpause": True, "worker_timeout_seconds": TIMEOUT_SECONDS}
        self.settings = Settings(str(home), "", runner, **settings)
        self.start()

    def start(self):
        loads = [FileLoad(each.file, (each,)) for each in self._definitions]
        self._executor = VirtualExecutor(loads, self.now, perform=None)
        self.scheduler = Scheduler(
            self.settings,
            self.database,
            self._executor,
            answer,
            self.heard.append,
            broker=self.broker,
            clock=lambda: self.now,
            poll_seconds=math.inf,
        )
        self.turn()

    def load(self, definition):
        self._executor._ready.append(Loaded(FileLoad(definition.file, (definition,))))
        self.turn()

    def close(self):
        self.scheduler.close()

    def turn(self):
        for _ in range(2):
            self.scheduler.step()

    def wait(self, seconds, beating=(), *, server_is_up=True):
        for _ in range(seconds):
            self.now += timedelta(seconds=1)
            if server_is_up:
                send_pulse(self.database)
                self.call("", Beat(tuple(beating)))
            self.scheduler.step()

    def hire(self, *queues, concurrency=4):
        name = f"worker-{len(self.broker.presences)}"
        self.broker.presences.append(Presence(name, name, queues, concurrency))
        self.wait(1)

    def trigger(self, dag_id):
        with self.database.write() as tx:
            run = trigger_run(tx, TriggerRun(dag_id), self.now).run
        self.turn()
        return run

    def call(self, token, call):
        return serve_call(self.database, token, call, self.now)

    def take(self, queue="default"):
        return self.broker.queues[queue].popleft()

    def claim(self, message=None):
        """Gives the attempt's token."""
        token = new_secret()
        self.job = self.call(message or self.take(), Claim("worker-0", token, "worker-0"))
        return token

    def rows(self, query):
        with self.database.read() as tx:
            return [tuple(row) for row in tx.execute(sa.text(query))]

    def tries(self, dag_id):
        where = f"WHERE dag_id = '{dag_id}' ORDER BY id"
        return self.rows(f"SELECT state, try_number FROM task_instance {where}")
