"""Which tasks are trusted to run in a process that other tasks have used."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def shares_process(patterns: Iterable[str], dag_id: str, task_id: str) -> bool:
    """Each pattern is a glob for `dag_id` or `dag_id.task_id`."""
    return any(
        fnmatchcase(dag_id, pattern) or fnmatchcase(f"{dag_id}.{task_id}", pattern)
        for pattern in patterns
    )
