"""The files that `import` reads and `export` writes. `-` is a standard stream."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from headwater.model.errors import InvalidError
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.cli.invocation import Invocation

format_option = click.option(
    "--file-format",
    "--format",
    "form",
    type=click.Choice(["json", "yaml", "env"]),
    help="[default: by the file's ending]",
)


class Files:
    """Those of the machine that the command was typed on."""

    def read(self, file: str, form: str | None) -> dict[str, Any]:
        from headwater.project.text import decode_text, read_text
        from headwater.rules.tables import format_of, parse_table

        if file == "-":
            source, text = "Standard input", decode_text(sys.stdin.buffer.read(), "Standard input")
        else:
            source, text = file, read_text(Path(file))
        return parse_table(text, form or format_of(file), source)

    def write(self, file: str, text: str) -> None:
        if file == "-":
            sys.stdout.buffer.write(text.encode())
            return
        try:
            # The file may hold secrets in the clear, so a new one is its owner's alone.
            with open(file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as target:
                target.write(text.encode())
        except OSError as error:
            raise InvalidError(f"{file} cannot be written: {error.strerror}.") from None


def write_entries(
    call: Invocation, file: str, form: str | None, entries: dict[str, Any], noun: str
) -> None:
    from headwater.rules.tables import format_of, render_table

    call.files.write(file, render_table(entries, form or format_of(file)))
    if file != "-":
        summary = f"Wrote {counted(len(entries), noun)} to {file}."
        call.out.result({"file": file, "exported": list(entries)}, summary)


def report_import(call: Invocation, noun: str, stored: list[str], skipped: list[str]) -> None:
    call.out.result({"stored": stored, "skipped": skipped}, f"Stored {counted(len(stored), noun)}.")
    if skipped:
        call.out.warn(f"Already there, and not overwritten: {', '.join(skipped)}.")
