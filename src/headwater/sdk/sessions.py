"""Airflow's database sessions. One can be opened and passed around; using it fails by name."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Self

from headwater.sdk.gaps import ORM

NEW_SESSION = None


class Session:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        ORM.refuse(f"session.{name}")

    def close(self) -> None:
        """Nothing was opened."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@contextlib.contextmanager
def create_session() -> Iterator[Session]:
    yield Session()


def provide_session(function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    if "session" not in signature.parameters:
        raise ValueError(f"@provide_session needs {function.__name__} to take `session`.")

    @functools.wraps(function)
    def with_session(*args: Any, **kwargs: Any) -> Any:
        if "session" not in signature.bind_partial(*args).arguments:
            kwargs.setdefault("session", Session())
        return function(*args, **kwargs)

    return with_session
