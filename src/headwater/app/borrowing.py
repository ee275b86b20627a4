"""The home's Variables, Connections and dialects, lent to `check` and `run` and never changed."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headwater.model import queries as q
from headwater.model.runs import Pool
from headwater.model.settings import Settings

if TYPE_CHECKING:
    from headwater.store.database import Database

Borrowed = q.GetVariable | q.ListVariableKeys | q.SetVariable | q.GetConnection | q.GetDialects


class Lender:
    """What user code sets is kept in memory. Without a store, SQLAlchemy is never imported."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._set: dict[str, str | None] = {}

    def answer(self, query: Borrowed) -> object:
        match query:
            case q.SetVariable():
                self._set[query.key] = query.value
                return None
            case q.GetVariable() if query.key in self._set:
                return self._set[query.key]
            case q.ListVariableKeys():
                keys = dict.fromkeys(self._from_home(query) or (), "") | self._set
                return sorted(
                    key
                    for key, value in keys.items()
                    if value is not None and key.startswith(query.prefix)
                )
            case q.GetDialects():
                return self._from_home(query) or {}
        return self._from_home(query)

    def pools(self) -> list[Pool]:
        if self._home is None:
            return []
        from headwater.store.pools import list_pools

        with self._home.read() as tx:
            return list_pools(tx)

    def _from_home(self, query: Borrowed) -> Any:
        if self._home is None:
            return None
        from headwater.operations.answers import answer

        with self._home.read() as tx:
            return answer(tx, query)

    @functools.cached_property
    def _home(self) -> "Database | None":
        scheme, _, path = self._settings.db_url.partition(":///")
        if scheme.startswith("sqlite") and not Path(path).exists():
            return None
        from headwater.app.stores import open_store

        return open_store(self._settings)
