"""Keeping the DAG files loaded while another scheduler leads."""

import time
from collections.abc import Sequence

from headwater.executors.protocol import Executor
from headwater.model.errors import HeadwaterError, UnavailableError
from headwater.model.jobs import JobReport, TaskReport, TriggerFired
from headwater.model.notices import Asked, Based, Loaded, Notice, Recalling, Removed
from headwater.model.queries import AnyQuery, GetConnection, GetDialects, GetVariable
from headwater.scheduler.steps import Answerer
from headwater.store.database import Database

_RECHECK_SECONDS = 5.0


class Standby:
    """It stores nothing of what it loads. The news is kept for its first turn as the leader."""

    def __init__(self, database: Database, executor: Executor, answer: Answerer) -> None:
        self._database, self._executor, self._answer = database, executor, answer
        self._files: dict[str, Loaded] = {}
        self._bases: dict[str, Based] = {}
        self._recalls: list[Recalling] = []
        self._asked: list[Asked] = []
        self._secrets: dict[GetVariable | GetConnection, object] = {}
        self._checked_at = time.monotonic()

    def step(self, timeout_seconds: float, wake_on: Sequence[int] = ()) -> None:
        for notice in self._executor.wait(timeout_seconds, wake_on):
            self._take_in(notice)
        while self._asked:
            self._serve(self._asked[0])
            del self._asked[0]
        if time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            self._reload_for_secrets()

    def hand_over(self) -> list[Notice]:
        self._reload_for_secrets()
        return [*self._files.values(), *self._bases.values(), *self._recalls, *self._asked]

    def _take_in(self, notice: Notice) -> None:
        match notice:
            case Loaded(load):
                self._files[load.file] = notice
                self._bases.pop(load.file, None)
            case Based(file):
                self._bases[file] = notice
            case Removed(file):
                self._files.pop(file, None)
                self._bases.pop(file, None)
            case Recalling():
                # What the store is up to date with now says nothing of the day of the take-over.
                self._recalls.append(notice)
            case Asked():
                self._asked.append(notice)

    def _serve(self, asked: Asked) -> None:
        question = asked.question
        if isinstance(question, TaskReport | JobReport | TriggerFired):
            return
        result = self._ask(question)
        if isinstance(question, GetVariable | GetConnection):
            # An older answer stays until the files that were given it have been reloaded.
            self._secrets.setdefault(question, _comparable(result))
        asked.reply(result)

    def _ask(self, query: AnyQuery) -> object:
        """Reading needs no write lock, which a frozen leader may hold."""
        is_a_read = isinstance(query, GetVariable | GetConnection | GetDialects)
        try:
            with self._database.read() if is_a_read else self._database.write() as tx:
                return self._answer(tx, query)
        except UnavailableError:
            raise
        except HeadwaterError as error:
            return error

    def _reload_for_secrets(self) -> None:
        """The leader takes the nudges, so a standby has to look for itself."""
        self._checked_at = time.monotonic()
        changed = [q for q, old in self._secrets.items() if _comparable(self._ask(q)) != old]
        for query in changed:
            del self._secrets[query]
        if changed:
            self._executor.secrets_changed(
                [each.key for each in changed if isinstance(each, GetVariable)],
                [each.conn_id for each in changed if isinstance(each, GetConnection)],
            )


def _comparable(result: object) -> object:
    return repr(result) if isinstance(result, HeadwaterError) else result
