"""Each parser with its law: it refuses with its own error, or gives a result that holds up."""

import contextlib
import json
import socket
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from headwater.executors.link import Incoming, Link
from headwater.executors.reactor import Reactor
from headwater.model.base import decode, encode
from headwater.model.errors import InvalidError
from headwater.model.framing import HEADER
from headwater.model.options import AssetPolicy, CronTime, DagOptions
from headwater.project.setting_values import READERS
from headwater.project.settings import read_settings_file
from headwater.rules import asset_options, dag_options, option_values, tables
from headwater.rules.connections import connection_fields, parse_connection
from headwater.rules.dates import read_day, read_moment
from headwater.rules.grids import CronGrid
from headwater.rules.ignore_rules import is_ignored, parse_rules
from headwater.rules.payloads import checked_object, parse_json
from headwater.rules.uris import normalise_uri

NOW = datetime(2024, 3, 1, 12, tzinfo=UTC)
_NOWHERE = Path("/no/such/project")


class Parser(NamedTuple):
    law: Callable[[bytes], None]
    """Raises `refusal` for input that the parser refuses, and anything else for a defect."""
    examples: tuple[str, ...]
    """Input that it accepts, to be mutated."""
    refusal: type[Exception] = InvalidError

    def accepts(self, data: bytes) -> bool:
        try:
            self.law(data)
        except self.refusal as error:
            # A subclass of ValueError, such as UnicodeError, is some library's and not a message.
            if type(error) is not self.refusal and self.refusal is ValueError:
                raise
            assert str(error).strip(), "a refusal must say why"
            return False
        return True


def _text(data: bytes) -> str:
    """As a command's argument or an environment variable arrives."""
    return data.decode(errors="surrogateescape")


def _uri(data: bytes) -> None:
    once = normalise_uri(_text(data))
    once.encode()
    try:
        assert normalise_uri(once) == once
    except ValueError as error:
        raise AssertionError(f"{once!r} was made, and is refused: {error}") from None


def _duration(data: bytes) -> None:
    length = option_values.read_offset(_text(data))
    written = option_values.write_duration(length)
    with _must_not_refuse():
        assert option_values.read_offset(written) == length, written


def _deadline(data: bytes) -> None:
    deadline = option_values.read_deadline(_text(data))
    if isinstance(deadline, CronTime):
        assert CronGrid([deadline.expression], "UTC").after(NOW) > NOW
    else:
        assert deadline > timedelta()


def _moment(data: bytes) -> None:
    moment = read_moment(_text(data), NOW)
    with _must_not_refuse():
        assert read_moment(moment.isoformat(), NOW) == moment


def _day(data: bytes) -> None:
    day = read_day(_text(data), NOW.date())
    with _must_not_refuse():
        assert read_day(day.isoformat()) == day


def _setting_value(data: bytes) -> None:
    """`key=value`, as the environment gives it. A NUL cannot come that way, but can in TOML."""
    key, _, value = _text(data).partition("=")
    if key not in READERS:
        raise InvalidError("not a setting")
    encode(READERS[key](value, _NOWHERE))


def _settings_file(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        table = read_settings_file(Path(file.name))
    for key in table.keys() & READERS.keys():
        encode(READERS[key](table[key], _NOWHERE))
    for given in _sections(table, "dags"):
        options = dag_options.read_dag_options(given)
        assert decode(encode(options), DagOptions) == options
    for given in _sections(table, "assets"):
        policy = asset_options.with_asset_options(AssetPolicy(), given)
        assert decode(encode(policy), AssetPolicy) == policy


def _sections(table: dict[str, object], name: str) -> list[dict[str, object]]:
    sections = table.get(name)
    return [s for s in sections.values() if isinstance(s, dict)] if type(sections) is dict else []


def _connection(data: bytes) -> None:
    connection = parse_connection("c", _text(data))
    with _must_not_refuse():
        assert parse_connection("c", _text(encode(connection_fields(connection)))) == connection


def _table(form: str) -> Callable[[bytes], None]:
    def law(data: bytes) -> None:
        table = tables.parse_table(data.decode(errors="replace"), form, "file")
        json.dumps(table)
        if not table:
            return
        written = tables.render_table(table, form)
        with _must_not_refuse():
            assert tables.render_table(tables.parse_table(written, form, "file"), form) == written

    return law


def _json_object(data: bytes) -> None:
    value = checked_object(parse_json(data, "The extra"), "The extra", 10_000)
    assert decode(encode(value), dict) == value


def _ignore_file(data: bytes) -> None:
    for syntax in ("auto", "glob", "regexp"):
        rules = parse_rules(data.decode(errors="replace"), "", syntax)
        assert is_ignored(rules, "a/b.py", False) in (True, False)


def receive(pieces: list[bytes]) -> tuple[list[Incoming], bool]:
    """The messages that a process's link makes of these writes, and whether it met garbage."""
    messages: list[Incoming] = []
    ends: list[bool] = []
    ours, theirs = socket.socketpair()
    with contextlib.closing(Reactor()) as reactor, theirs:
        link = Link(reactor, ours, lambda _, m: messages.append(m), lambda _, g: ends.append(g))
        for piece in pieces:
            if not link.closed:
                theirs.sendall(piece)
                link.drain()
        theirs.close()
        link.drain()
    assert len(ends) == 1, "a link ends once"
    return messages, ends[0]


def _messages(data: bytes) -> None:
    """Each line is framed, so that mutations reach the decoder. The raw bytes are sent too."""
    stream = b"".join(HEADER.pack(len(line)) + line for line in data.split(b"\n"))
    receive([data])
    messages, garbage = receive([stream])
    half = len(stream) // 2
    assert receive([stream[:half], stream[half:]]) == (messages, garbage)
    if garbage:
        raise InvalidError("garbage")


@contextlib.contextmanager
def _must_not_refuse():
    try:
        yield
    except InvalidError as error:
        raise AssertionError(f"what was written cannot be read again: {error}") from None


_SETTINGS = """\
parallelism = 8
home = "~/state"
allowed_hosts = ["a.example", "[::1]"]
alerts = ["json://host/path", "$SLACK_URL"]
airflow_version = { "old/*" = "2.10.5" }
"""
_OPTIONS = """\
[dags.report]
match = "extra.day"
debounce = "5m"
max_wait = "1h"
max_events = 10
data_date_offset = "-1d"
[assets."s3://lake/orders"]
freshness = "06:30"
timezone = "Europe/Paris"
min = { rows = 1 }
max = { rows = 1e9 }
from_extra = ["version"]
"""
_PEERS = """\
[peers.old]
kind = "airflow2"
url = "https://airflow.example:8080"
watch = ["s3://lake/*", "postgres://db/a/b/c"]
token = "${PEER_TOKEN}"
poll = "5s"
"""

PARSERS = {
    "uri": Parser(
        _uri,
        ("s3://u:p@lake/raw/?b=2&a=%20#x", "postgresql://[::1]/shop//orders", "file:///a", "x-a:b"),
        ValueError,
    ),
    "duration": Parser(_duration, ("1h30m", "-2 days", "1.5s", "250ms", "3w 59.999s")),
    "deadline": Parser(_deadline, ("06:30", "30 6 * * mon-fri", "@daily", "*/5 0 L 2 *", "2h")),
    "moment": Parser(_moment, ("2024-03-01T06:30+01:00", "1 March 2024 6pm UTC", "yesterday")),
    "day": Parser(_day, ("2024-03-01", "20240301", "25/12/2024", "Mar 1st, 2024")),
    "setting": Parser(
        _setting_value,
        (
            "db=postgresql+psycopg2://u:p@host/name",
            "db=sqlite:///~/a.db",
            "home=~/state",
            "tls_key=~/key.pem",
            "base_url=https://host:8080/path/",
            "trusted_proxies=10.0.0.0/8,::1",
            "import_timeout_seconds=1.5",
            "airflow_version=3.1",
            "port=8080",
            "broker_url=rediss://:p@host:6379/0?ssl_cert_reqs=required",
            "server_url=https://a:8080,http://b",
        ),
    ),
    "settings_file": Parser(_settings_file, (_SETTINGS, _OPTIONS, _PEERS)),
    "connection": Parser(
        _connection,
        (
            "postgresql://u:p%40@host:5432/db?sslmode=require",
            "http://https://[::1]/?__extra__=%7B%7D",
            '{"conn_type": "ftp", "port": "21", "extra": {"a": [1]}}',
        ),
    ),
    "json_table": Parser(_table("json"), ('{"a": "1", "b": {"c": [1.5, null, true]}}',)),
    "yaml_table": Parser(
        _table("yaml"), ("a: &x {b: 007, c: [1.5, ~]}\nd:\n  <<: *x\ne: !!str 1",)
    ),
    "env_table": Parser(_table("env"), ("# note\nexport A='x y' # why\nB=\"c\"\nC=d=e\n",)),
    "json_object": Parser(_json_object, ('{"rows": 10, "a": ["\\u00e9\\ud83d\\ude00", 1e3, {}]}',)),
    "ignore_file": Parser(
        _ignore_file, ("old/\n!keep.py # why\n**/test_*.py\n^a.{1,2}[bc]\\.py$",)
    ),
    "messages": Parser(
        _messages,
        (
            '{"type":"Started","id":1,"pid":2,"at":0.5}\n{"type":"Ended","id":1,"how":"code 0"}',
            '{"type":"Request","id":1,"question":{"type":"GetVariable","key":"a"}}',
        ),
    ),
}
