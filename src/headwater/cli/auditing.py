"""How a command appears in the audit log."""

import getpass
import os
import re

import click

from headwater.model.access import Caller, Role, Via

# Only these are noted. Any other argument, now or later, may be a secret.
_NAMING = frozenset(
    {"dag_id", "names", "every", "by_pattern", "dag_regex", "run", "run_id", "run_names"}
    | {"task_ids", "pattern", "map_indexes", "upstream", "downstream", "only_failed", "state"}
    | {"only_running", "earliest", "latest", "since", "until", "logical_date", "partition_key"}
    | {"start_date", "end_date", "from_date", "to_date", "data_date", "quiet", "cascade"}
    | {"asset", "name", "uri", "event_ids", "dropped", "key", "conn_id", "file", "slots"}
    | {"username", "email", "role", "prefixes", "older_than", "before", "keep_audit"}
)
_PASSWORD_IN_URI = re.compile(r"(://[^/:@\s]*):[^/\s]*@")


def local_caller() -> Caller:
    """Whoever can open the store can do anything to it."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Caller(name, Role.ADMIN, Via.CLI)


def action_of(context: click.Context) -> str:
    words = []
    while context.parent is not None:
        words.append(_name_in(context.parent.command, context))
        context = context.parent
    return " ".join(reversed(words))


def _name_in(group: click.Command, context: click.Context) -> str:
    """A command may be in several groups, under other names than its own, and have aliases."""
    names = getattr(group, "commands", {}).items()
    return next((name for name, each in names if each is context.command), context.info_name or "")


def subject_of(context: click.Context) -> str:
    """The arguments that say which objects were meant."""
    words = []
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if parameter.name not in _NAMING or value in (None, "") or value is False:
            continue
        flag = [max(parameter.opts, key=len)] if isinstance(parameter, click.Option) else []
        for each in value if isinstance(value, tuple) else [value]:
            words += flag if each is True else [*flag, _text(each)]
    return _PASSWORD_IN_URI.sub(r"\1:***@", " ".join(words))


def _text(value: object) -> str:
    return value.pattern if isinstance(value, re.Pattern) else str(value)
