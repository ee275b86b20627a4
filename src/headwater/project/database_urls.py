"""Database URLs as people have them for Airflow, turned into those of our two drivers."""

from pathlib import Path

from headwater.model.errors import InvalidError
from headwater.project.text import written_path

_FORMS = "Use sqlite:///path/to/file.db or postgresql://user:password@host/name."


def sqlite_url(file: Path) -> str:
    return f"sqlite:///{file}"


def normalise_database_url(text: str, base: Path) -> str:
    """A relative SQLite path is taken from `base`. Errors never repeat the URL's password."""
    scheme, separator, rest = text.strip().partition("://")
    if not separator:
        raise InvalidError(f"it is not a URL. {_FORMS}")
    # Celery's result backend setting puts "db+" before the same URL.
    kind = scheme.lower().removeprefix("db+").partition("+")[0]
    if kind in ("postgres", "postgresql"):
        return f"postgresql+psycopg://{rest}"
    if kind != "sqlite":
        raise InvalidError(f"Headwater stores in SQLite or PostgreSQL, not {kind!r}. {_FORMS}")
    file, _, options = rest.removeprefix("/").partition("?")
    if not rest.startswith("/") or file in ("", ":memory:"):
        raise InvalidError(f"an SQLite store must be a file, which its processes share. {_FORMS}")
    if options:
        raise InvalidError(f"an SQLite URL takes no options. Remove '?{options}'.")
    return sqlite_url(written_path(file, base).resolve())
