"""The `headwater` fixture. pytest imports this in every run, so it imports nothing heavy."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from headwater.testing.player import Player


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "headwater_airflow_names",
        "Let tests import `airflow`, with Headwater providing the names.",
        type="bool",
        default=False,
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getini("headwater_airflow_names"):
        from headwater import compat

        compat.install()


@pytest.fixture
def headwater() -> Iterator[Callable[..., "Player"]]:
    """Call it with a DAGs folder to get a `Player`. Each call plays in a store of its own."""
    from headwater.testing.player import Player

    with ExitStack() as stack:

        def load(*arguments: Any, **options: Any) -> Player:
            return stack.enter_context(closing(Player(*arguments, **options)))

        yield load
