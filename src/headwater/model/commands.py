"""A command that runs on a server, and what it sends back for the caller's terminal to show."""

from typing import Any, Literal

from headwater.model.base import Record, Variant

COMMANDS_PATH = "/api/headwater/commands"
FRAMES_TYPE = "application/x-ndjson"

Argument = bool | str | list[str]


class CommandCall(Record, frozen=True, forbid_unknown_fields=True):
    command: str
    """Such as `dags pause`."""
    arguments: dict[str, Argument] = {}  # noqa: RUF012
    """Those that were given, as text, by parameter name."""
    form: Literal["table", "plain", "json", "yaml"] = "table"
    is_terminal: bool = False
    can_confirm: bool = False
    confirmed: int = 0
    """How many of its questions have had a yes. It is called again for each."""
    entries: dict[str, Any] | None = None
    """Of an import: what the caller read from the file."""


class Document(Variant, frozen=True):
    value: Any


class Said(Variant, frozen=True):
    text: str
    colour: str | None = None


class Warned(Variant, frozen=True):
    text: str


class Value(Variant, frozen=True):
    """Exactly as it is stored."""

    text: str


class Table(Variant, frozen=True):
    columns: dict[str, list[str]]


class Text(Variant, frozen=True):
    """A piece of a log."""

    text: str


class Progress(Variant, frozen=True):
    done: int
    total: int
    words: str


class ProgressEnded(Variant, frozen=True):
    pass


class Exported(Variant, frozen=True):
    """It names no file: the caller writes only the one that it named itself."""

    text: str


class Question(Variant, frozen=True):
    """A last frame. Nothing has been changed."""

    text: str


class Ended(Variant, frozen=True):
    """A last frame."""

    status: int = 0
    error: str | None = None


Shown = Document | Said | Warned | Value | Table | Text | Progress | ProgressEnded
Frame = Shown | Exported | Question | Ended
