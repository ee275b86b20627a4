"""Small JSON values that outlive a try: a task instance's own, and an asset's."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from headwater.model.assets import AssetPointer, ByAlias, ByUri
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.model.queries import DeleteState, GetAssets, GetState, SetState, StateScope
from headwater.sdk import channel
from headwater.sdk.awaitables import off_loop
from headwater.sdk.json_values import plain_json
from headwater.sdk.pointers import declared_pointer, lineage
from headwater.sdk.project_settings import airflow_setting

NEVER_EXPIRE = timedelta.max
DEFAULT_RETENTION_DAYS = 30


class _StateStore:
    def _scope(self) -> StateScope:
        raise NotImplementedError

    def get(self, key: str, default: Any = None) -> Any:
        text = channel.ask(GetState(self._scope(), key))
        return default if text is None else json.loads(text)

    def _put(self, key: str, value: Any, expires_at: datetime | None) -> None:
        if value is None:
            raise ValueError(f"The state '{key}' cannot be None. Use delete() to remove it.")
        text = json.dumps(plain_json(value, f"The state '{key}'", MAX_EXTRA_BYTES))
        channel.ask(SetState(self._scope(), key, text, expires_at))

    def set(self, key: str, value: Any) -> None:
        self._put(key, value, None)

    def delete(self, key: str) -> None:
        channel.ask(DeleteState(self._scope(), key))

    def clear(self) -> None:
        channel.ask(DeleteState(self._scope(), None))

    async def aget(self, key: str, default: Any = None) -> Any:
        return await off_loop(self.get, key, default)

    async def aset(self, key: str, value: Any, **options: Any) -> None:
        await off_loop(self.set, key, value, **options)

    async def adelete(self, key: str) -> None:
        await off_loop(self.delete, key)

    async def aclear(self) -> None:
        await off_loop(self.clear)


class TaskStateStoreAccessor(_StateStore):
    def __init__(self, task_instance_id: int) -> None:
        self._task_instance_id = task_instance_id

    def _scope(self) -> StateScope:
        return StateScope(task_instance_id=self._task_instance_id)

    def set(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        if retention is None:
            days = airflow_setting("state_store", "default_retention_days")
            retention = timedelta(days=int(days or DEFAULT_RETENTION_DAYS)) or NEVER_EXPIRE
        self._put(key, value, None if retention == NEVER_EXPIRE else datetime.now(UTC) + retention)


class AssetStateStoreAccessor(_StateStore):
    def __init__(self, pointer: AssetPointer) -> None:
        self.pointer = pointer

    def _scope(self) -> StateScope:
        return StateScope(asset=self.pointer)


class AssetStateStoreAccessors(_StateStore):
    """The stores of a task's assets, by asset. With only one asset, it is that asset's store."""

    def __init__(self, inlets: Sequence[Any], outlets: Sequence[Any] = ()) -> None:
        self._inlets = lineage(inlets)
        self._outlets = lineage(outlets)

    def _pointers(self) -> list[AssetPointer]:
        pointers = [item.pointer for item in self._inlets + self._outlets]
        for alias in (item.pointer for item in self._inlets if isinstance(item.pointer, ByAlias)):
            pointers += [ByUri(asset.uri) for asset in channel.ask(GetAssets(alias))]
        return [pointer for pointer in dict.fromkeys(pointers) if not isinstance(pointer, ByAlias)]

    def __getitem__(self, key: Any) -> AssetStateStoreAccessor:
        pointer = declared_pointer(key, self._inlets + self._outlets)
        if pointer not in self._pointers():
            raise KeyError(f"'{pointer.value}' is not among this task's inlets or outlets.")
        return AssetStateStoreAccessor(pointer)

    def _scope(self) -> StateScope:
        pointers = self._pointers()
        if len(pointers) != 1:
            raise ValueError(
                f"This task has {len(pointers)} assets among its inlets and outlets. "
                "Say whose state is meant: asset_state_store[asset]."
            )
        return StateScope(asset=pointers[0])
