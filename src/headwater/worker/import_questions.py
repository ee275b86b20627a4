"""What DAG files ask while a worker imports them. It is asked with the token of any attempt."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterable

from headwater.model import errors
from headwater.model.jobs import JobReport, TaskReport, TriggerFired
from headwater.model.notices import Asked
from headwater.model.queries import GetConnection, GetVariable, ListVariableKeys
from headwater.model.remote import Answer, Ask, GoneError
from headwater.worker.site import Site

_CALL_SECONDS = 10.0
_PAUSE_SECONDS = 0.25


def as_reply(answer: Answer) -> object:
    if answer.error is None:
        return answer.value
    return getattr(errors, answer.error_class, errors.HeadwaterError)(answer.error)


class ImportQuestions:
    def __init__(self, site: Site, tokens: Callable[[], Iterable[str]]) -> None:
        self._site, self._tokens = site, tokens
        self._waiting: queue.SimpleQueue[tuple[float, Asked]] = queue.SimpleQueue()
        self._variables: set[str] = set()
        self._connections: set[str] = set()
        self._secrets_mark = ""
        self.new_token = threading.Event()
        threading.Thread(target=self._serve, name="import questions", daemon=True).start()

    def add(self, asked: Asked) -> None:
        match asked.question:
            case GetVariable(key) | ListVariableKeys(key):
                self._variables.add(key)
            case GetConnection(conn_id):
                self._connections.add(conn_id)
        self._waiting.put((time.monotonic() + self._site.settings.import_timeout_seconds, asked))

    def follow_secrets(self, mark: str) -> None:
        """A worker is not told which of them changed, so every import that read one is redone."""
        if mark != self._secrets_mark and (self._variables or self._connections):
            self._site.executor.secrets_changed(self._variables, self._connections)
        self._secrets_mark = mark

    def _serve(self) -> None:
        while True:
            deadline, asked = self._waiting.get()
            self._site.chores.add(asked.reply, self._answer(asked, deadline))

    def _answer(self, asked: Asked, deadline: float) -> object:
        """An import that was begun ahead of need may have to wait for the next attempt."""
        if isinstance(question := asked.question, TaskReport | JobReport | TriggerFired):
            return None
        while time.monotonic() < deadline:
            self.new_token.clear()
            try:
                for token in self._tokens():
                    with contextlib.suppress(GoneError):
                        return as_reply(
                            self._site.servers.call(token, Ask(question), _CALL_SECONDS)
                        )
            except errors.InvalidError as refusal:
                return refusal
            except errors.UnavailableError:
                pass
            self.new_token.wait(_PAUSE_SECONDS)
        return errors.UnavailableError("The worker could not ask a server in time.")
