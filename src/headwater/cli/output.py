"""Prints a command's result: as tables and sentences, or as one JSON or YAML document.

Everything passes through `Output.show` as a frame, so a server can send it to a remote caller.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click
import msgspec

from headwater.cli.wording import STATE_COLOURS, cell, inert
from headwater.model import commands
from headwater.model.base import utc

if TYPE_CHECKING:
    from rich.progress import Progress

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
        self.form: Any = form
        self.for_programs = form in ("json", "yaml")
        self._bar: Progress | None = None

    @property
    def is_terminal(self) -> bool:
        return sys.stdout.isatty()

    def document(self, value: object) -> None:
        """The whole of standard output for a program; nothing for a person."""
        if self.for_programs:
            self.show(commands.Document(plain(value)))

    def say(self, text: str = "", colour: str | None = None) -> None:
        """Words for a person; nothing for a program."""
        if not self.for_programs:
            self.show(commands.Said(text, colour))

    def warn(self, text: str) -> None:
        self.show(commands.Warned(text))

    def result(self, value: object, text: str) -> None:
        self.document(value)
        self.say(text)

    def value(self, document: object, text: str) -> None:
        """One value, which a pipe gets exactly as it is stored."""
        if self.for_programs or self.is_terminal:
            self.result(document, text)
        else:
            self.show(commands.Value(text))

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
        texts = {name: [cell(row[name]) for row in rows] for name in columns}
        self.show(commands.Table({name: each for name, each in texts.items() if any(each)}))

    def show(self, frame: commands.Shown) -> None:
        match frame:
            case commands.Document(value):
                self._print_document(value)
            case commands.Said(text, colour):
                click.secho(inert(text), fg=colour)
            case commands.Warned(text):
                click.secho(inert(text), fg="yellow", err=True)
            case commands.Value(text):
                sys.stdout.write(f"{text}\n")
            case commands.Text(text):
                click.echo(inert(text), nl=False)
            case commands.Table(columns):
                self._draw({inert(name): list(map(inert, each)) for name, each in columns.items()})
            case commands.Progress():
                self._advance(frame)
            case commands.ProgressEnded():
                self.close()

    def close(self) -> None:
        """Give the terminal back, if a progress bar has it."""
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _print_document(self, value: Any) -> None:
        if self.form == "yaml":
            import yaml

            click.echo(yaml.safe_dump(value, sort_keys=False), nl=False)
        else:
            click.echo(json.dumps(value, indent=2))

    def _advance(self, step: commands.Progress) -> None:
        from rich import progress
        from rich.console import Console

        if self._bar is None:
            parts = (
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
            )
            words = progress.TextColumn("{task.description}", markup=False)
            self._bar = progress.Progress(*parts, words, console=Console(stderr=True))
            self._bar.add_task("", total=None)
            self._bar.start()
        [line] = self._bar.task_ids
        self._bar.update(line, completed=step.done, total=step.total, description=inert(step.words))

    def _draw(self, columns: dict[str, list[str]]) -> None:
        from rich import box
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        rule = None if self.form == "plain" else box.SIMPLE_HEAD
        table = Table(box=rule, show_edge=False, pad_edge=False)
        for name in columns:
            table.add_column(name, overflow="fold")
        for texts in zip(*columns.values(), strict=True):
            table.add_row(*(Text(text, STATE_COLOURS.get(text, "")) for text in texts))
        # In a pipe a row stays on one line, so that grep finds whole names.
        Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH).print(table)
