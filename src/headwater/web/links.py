"""The address of every view."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from headwater.model.runs import Run, TaskInstance
from headwater.rules.topology import Node


def segment(name: str) -> str:
    """Servers decode a path before they route it, so what would split or climb is quoted twice."""
    safe = name.replace("%", "%25").replace("/", "%2F")
    return quote(safe if safe.strip(".") else safe.replace(".", "%2E"), safe=":+@")


def node_key(node: Node) -> str:
    return f"{node.kind}:{node.name}"


class Links:
    def __init__(self, prefix: str, sent_path: str, query: Mapping[str, str]) -> None:
        self._prefix, self._sent_path, self._query = prefix, sent_path, query

    def __call__(self, path: str, /, **query: object) -> str:
        return _with_query(self._prefix + path, query)

    def here(self, **changes: object) -> str:
        """This view with some of its query changed. None takes a key out."""
        return _with_query(self._sent_path, {**self._query, "done": None, **changes})

    def asset(self, uri: str, view: str = "", **query: object) -> str:
        return self(f"/asset{view}", uri=uri, **query)

    def event(self, event_id: int) -> str:
        return self(f"/events/{event_id}")

    def dag(self, dag_id: str, view: str = "", **query: object) -> str:
        return self(f"/dags/{segment(dag_id)}{view}", **query)

    def run(self, dag_id: str, run_id: str, view: str = "", **query: object) -> str:
        return self.dag(dag_id, f"/runs/{segment(run_id)}{view}", **query)

    def task(
        self, dag_id: str, run_id: str, task_id: str, map_index: int = -1, **query: object
    ) -> str:
        """The same as `ti.log_url`."""
        mapped = f"/mapped/{map_index}" if map_index >= 0 else ""
        return self.run(dag_id, run_id, f"/tasks/{segment(task_id)}{mapped}", **query)

    def instance(self, run: Run, instance: TaskInstance, **query: object) -> str:
        query["iteration"] = instance.iteration or None
        return self.task(run.dag_id, run.run_id, instance.task_id, instance.map_index, **query)

    def log(self, run: Run, instance: TaskInstance, try_number: int, view: str) -> str:
        which = {"task": instance.task_id, "instance": instance.id, "try_number": try_number}
        return self.run(run.dag_id, run.run_id, f"/log{view}", **which)

    def graph(self, kind: str, name: str, direction: str | None = None) -> str:
        return self("/graph", focus=f"{kind}:{name}", direction=direction)


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = {key: value for key, value in query.items() if value is not None and value != ""}
    return f"{path}?{urlencode(given, safe=':/')}" if given else path
