"""Prints a command's result: as tables and sentences, or as one JSON or YAML document."""

import json
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from headwater.cli.wording import STATE_COLOURS, cell, inert
from headwater.model.base import utc

Row = dict[str, Any]

_UNBOUNDED_WIDTH = 1_000_000


def plain(value: object) -> Any:
    """JSON's types only, with every field of a record and with times as Airflow writes them."""
    match value:
        case msgspec.Struct():
            return plain(msgspec.structs.asdict(value))
        case Mapping():
            return {str(key): plain(each) for key, each in value.items()}
        case list() | tuple():
            return [plain(each) for each in value]
        case datetime():
            return utc(value).isoformat()
    return msgspec.to_builtins(value)


class Output:
    def __init__(self, form: str) -> None:
        self._form = form
        self.for_programs = form in ("json", "yaml")

    def document(self, value: object) -> None:
        """The whole of standard output for a program; nothing for a person."""
        if self._form == "json":
            click.echo(json.dumps(plain(value), indent=2))
        elif self._form == "yaml":
            import yaml

            click.echo(yaml.safe_dump(plain(value), sort_keys=False), nl=False)

    def say(self, text: str = "", colour: str | None = None) -> None:
        """Words for a person; nothing for a program."""
        if not self.for_programs:
            click.secho(inert(text), fg=colour)

    def warn(self, text: str) -> None:
        click.secho(inert(text), fg="yellow", err=True)

    def result(self, value: object, text: str) -> None:
        self.document(value)
        self.say(text)

    def value(self, document: object, text: str) -> None:
        """One value, which a pipe gets exactly as it is stored."""
        if self.for_programs or sys.stdout.isatty():
            self.result(document, text)
        else:
            sys.stdout.write(f"{text}\n")

    def rows(self, rows: Sequence[Row], columns: Sequence[str], *, empty: str) -> None:
        """Programs get every key of each row; people get `columns`."""
        self.document(rows)
        if rows:
            self.table(rows, columns)
        else:
            self.say(empty)

    def fields(self, row: Row) -> None:
        self.document(row)
        self.table([{"field": key, "value": each} for key, each in row.items()], ("field", "value"))

    def table(self, rows: Sequence[Row], columns: Sequence[str]) -> None:
        """For a person only. A column with nothing in it is left out."""
        if self.for_programs or not rows:
            return
        texts = {name: [inert(cell(row[name])) for row in rows] for name in columns}
        self._draw({name: each for name, each in texts.items() if any(each)})

    def _draw(self, columns: dict[str, list[str]]) -> None:
        from rich import box
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        rule = None if self._form == "plain" else box.SIMPLE_HEAD
        table = Table(box=rule, show_edge=False, pad_edge=False)
        for name in columns:
            table.add_column(name, overflow="fold")
        for texts in zip(*columns.values(), strict=True):
            table.add_row(*(Text(text, STATE_COLOURS.get(text, "")) for text in texts))
        # In a pipe a row stays on one line, so that grep finds whole names.
        Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH).print(table)
