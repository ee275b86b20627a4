"""A broker that loses, doubles and delays messages, and the server that workers call."""

import contextlib
from collections import deque

from headwater.model.errors import UnavailableError
from headwater.model.remote import Survey
from headwater.operations.worker_calls import send_pulse, serve_call
from tools.seeded_faults.connections import Connection, Crash

LOST = "broker loses a message"
DOUBLED = "broker delivers a message twice"
DELAYED = "broker delays a message"
CALL_LOST = "worker's call is lost"
ANSWER_LOST = "answer to a worker is lost"

_PULSE_SECONDS = 0.9
_SURVEYS_PER_PRESENCE = 5


class Broker:
    label = "the virtual broker"

    def __init__(self, world):
        self._world, self._time = world, world.time
        self._tokens = deque()
        self._surveys = 0
        self.is_away = False

    def publish(self, queue, token):
        time = self._time
        if self.is_away or time.strikes(LOST):
            return
        time.after(time.rng.uniform(1, 8) if time.strikes(DELAYED) else 0, self._arrive, token)
        if time.strikes(DOUBLED):
            time.after(time.rng.choice((0, 0, 0.5, 3)), self._arrive, token)

    def _arrive(self, token):
        self._tokens.append(token)
        self.deliver()

    def deliver(self):
        while self._tokens and (free := [each for each in self._world.workers if each.has_room]):
            self._time.rng.choice(free).take(self._tokens.popleft())

    def survey(self, queues):
        if self.is_away:
            return Survey(trouble="The broker is away.")
        heard = () if self._surveys % _SURVEYS_PER_PRESENCE else self._world.workers
        self._surveys += 1
        presences = tuple(each.presence for each in heard if not each.frozen)
        return Survey(dict.fromkeys(queues, len(self._tokens)), presences)

    def restart(self):
        self._time.fault("broker restarts, and loses all messages")
        self._tokens.clear()
        self.is_away = True
        self._time.after(self._time.rng.uniform(0.5, 5), setattr, self, "is_away", False)


class Server:
    def __init__(self, world):
        self._world, self._time = world, world.time
        self._store = Connection(world, self)
        self._away_until = 0.0
        self._time.after(0, self._pulse)

    def __str__(self):
        return "server"

    def call(self, token, call):
        """Raises `UnavailableError` if no answer comes, whether or not the call was served."""
        if self._time.seconds < self._away_until or self._time.strikes(CALL_LOST):
            raise UnavailableError("The server cannot be reached.")
        try:
            answer = serve_call(self._store, token, call, self._time.now)
        except Crash:
            raise UnavailableError("The server died.") from None
        if self._time.strikes(ANSWER_LOST):
            raise UnavailableError("The answer was lost.")
        return answer

    def go_away(self):
        self._time.fault("server is away")
        seconds = self._time.rng.uniform(1, 12)
        self._away_until = max(self._away_until, self._time.seconds + seconds)
        self._world.note_outage(seconds)

    def _pulse(self):
        self._time.after(_PULSE_SECONDS, self._pulse)
        if self._time.seconds >= self._away_until:
            with contextlib.suppress(UnavailableError, Crash):
                send_pulse(self._store)
