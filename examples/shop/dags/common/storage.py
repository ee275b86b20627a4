"""Where the example keeps its data: the folder SHOP_DATA, or else `data` beside `dags`."""

import os
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

TABLES = """
    CREATE TABLE IF NOT EXISTS orders (day TEXT, product TEXT, quantity INT, price_cents INT);
    CREATE TABLE IF NOT EXISTS revenue (day TEXT, product TEXT, orders INT, cents INT);
"""


def data_path(name):
    path = Path(os.environ.get("SHOP_DATA") or Path(__file__).parents[2] / "data", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save(name, text):
    """In one step, so that no reader sees half a file."""
    path = data_path(name)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@contextmanager
def warehouse():
    """One transaction on the shop's SQLite database."""
    with closing(sqlite3.connect(data_path("warehouse.db"), timeout=30)) as database:
        database.executescript(TABLES)
        with database:
            yield database
