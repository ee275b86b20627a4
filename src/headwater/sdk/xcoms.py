"""Pushing XComs, which are held until the attempt is reported, and pulling them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from headwater.model.limits import MAX_XCOM_BYTES
from headwater.model.queries import GetTaskInstances, GetXComs, SetXCom, XCom
from headwater.model.runs import Run, TaskInstance
from headwater.sdk import channel, serde
from headwater.sdk.logs import task_logger

XCOM_RETURN_KEY = "return_value"
MAX_KEY_CHARS = 512
ALL_INDEXES: Any = object()


class XComs:
    """One task instance's way to XComs. What it pulls includes what it has pushed."""

    def __init__(self, run: Run, instance: TaskInstance) -> None:
        self._run = run
        self._instance = instance
        self.pushed: dict[str, str] = {}
        self.accepting = False
        """True while the instance's own attempt is running in this process."""

    def push(self, key: str, value: Any, *, inner_tuples: bool) -> None:
        if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY_CHARS or "\0" in key:
            raise ValueError(
                f"An XCom's key is a string of 1 to {MAX_KEY_CHARS} characters, not {key!r:.80}."
            )
        subject = "The task's return value" if key == XCOM_RETURN_KEY else f"The XCom '{key}'"
        try:
            text = serde.dumps(value, inner_tuples=inner_tuples)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{subject} cannot be stored: {error}.") from None
        size_bytes = len(text) if text.isascii() else len(text.encode())
        if size_bytes > MAX_XCOM_BYTES:
            raise ValueError(
                f"{subject} is {size_bytes:,} bytes, past the limit of {MAX_XCOM_BYTES:,} for an "
                "XCom. Write the data to a file or a table, and pass on where it is."
            )
        self.pushed[key] = text
        me = self._instance
        if not (self.accepting or channel.ask(SetXCom(me.id, me.try_number, key, text))):
            task_logger().warning(
                "%s is not stored: the task '%s' has not ended, or was cleared. Push it from that "
                "task or its callbacks.",
                subject,
                me.task_id,
            )

    def fetch(self, query: GetXComs) -> list[XCom]:
        stored = channel.ask(query)
        own = self._own(query)
        if not own:
            return stored
        places = {_place(xcom) for xcom in own}
        kept = [x for x in stored if x.run_id == query.run_id and _place(x) not in places]
        return sorted(own + kept, key=lambda xcom: (xcom.iteration, xcom.map_index))

    def _own(self, query: GetXComs) -> list[XCom]:
        me = self._instance
        if (
            (query.dag_id, query.run_id) != (self._run.dag_id, self._run.run_id)
            or (query.task_ids is not None and me.task_id not in query.task_ids)
            or (query.map_indexes is not None and me.map_index not in query.map_indexes)
            or query.iteration not in (None, me.iteration)
        ):
            return []
        return [
            XCom(query.run_id, me.task_id, key, text, me.map_index, me.iteration)
            for key, text in self.pushed.items()
            if query.key in (None, key)
        ]

    def _of_task(self, query: GetXComs, task_id: str, loop_mates: Iterable[str]) -> list[XCom]:
        """Inside a loop, a task of the same loop is read in the current iteration only."""
        here = (query.dag_id, query.run_id) == (self._run.dag_id, self._run.run_id)
        iteration = self._instance.iteration if here and task_id in loop_mates else None
        return self.fetch(replace(query, task_ids=(task_id,), iteration=iteration))

    def pull(
        self,
        query: GetXComs,
        task_ids: Any,
        map_indexes: Any,
        default: Any,
        loop_mates: Iterable[str],
    ) -> Any:
        """Airflow 3: the task's own by default, and a place in the list for each one asked."""
        one_task = task_ids is None or isinstance(task_ids, str)
        names = [task_ids or self._instance.task_id] if one_task else list(task_ids)
        if map_indexes is ALL_INDEXES:
            found = [self._of_task(query, name, loop_mates) for name in names]
            values = [v for xcoms in found for v in _values(xcoms) or [default]]
            looped = one_task and names[0] not in loop_mates and any(x.iteration for x in found[0])
            return values[0] if one_task and len(values) == 1 and not looped else values
        one_index = map_indexes is None or isinstance(map_indexes, int)
        indexes = (-1 if map_indexes is None else map_indexes,) if one_index else tuple(map_indexes)
        values = []
        for name in names:
            xcoms = self._of_task(replace(query, map_indexes=indexes), name, loop_mates)
            by_index = {xcom.map_index: serde.loads(xcom.value) for xcom in xcoms}
            values += [default if by_index.get(i) is None else by_index[i] for i in indexes]
        return values[0] if one_task and one_index else values

    def pull_as_airflow_2(
        self, query: GetXComs, task_ids: Any, map_indexes: Any, default: Any
    ) -> Any:
        """Airflow 2: any task's by default, and no place in the list for what is missing."""
        one_task = task_ids is None or isinstance(task_ids, str)
        if map_indexes is ALL_INDEXES:
            map_indexes = None
        many_indexes = isinstance(map_indexes, Iterable)
        indexes = tuple(map_indexes) if many_indexes else None
        if isinstance(map_indexes, int):
            indexes = (map_indexes,)
        query = replace(query, map_indexes=indexes)
        if task_ids is None:
            groups = [self.fetch(query)]
        else:
            groups = [self._of_task(query, n, ()) for n in ([task_ids] if one_task else task_ids)]
        if indexes:
            groups = [sorted(g, key=lambda x: indexes.index(x.map_index)) for g in groups]
        xcoms = [xcom for group in groups for xcom in group]
        if not one_task or many_indexes:
            return _values(xcoms)
        if not xcoms:
            return default
        newest = self._newest(xcoms)
        single = map_indexes is not None or newest.map_index < 0
        return serde.loads(newest.value) if single else _values(xcoms)

    def _newest(self, xcoms: list[XCom]) -> XCom:
        """XComs are stored when their task ends, so the last task to end pushed the newest."""
        if len({xcom.task_id for xcom in xcoms}) == 1:
            return xcoms[-1]
        now = datetime.now(UTC)
        instances = channel.ask(GetTaskInstances(self._run.id))
        ended = {each.task_id: each.end_date or now for each in instances}
        return max(xcoms, key=lambda xcom: ended.get(xcom.task_id, now))


def _place(xcom: XCom) -> tuple[str, str, int, int]:
    return xcom.task_id, xcom.key, xcom.map_index, xcom.iteration


def _values(xcoms: Iterable[XCom]) -> list[Any]:
    return [serde.loads(xcom.value) for xcom in xcoms]
