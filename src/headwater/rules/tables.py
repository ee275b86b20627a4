"""Files of names and values, in the formats that Airflow imports and exports: JSON, YAML, env."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import yaml

from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_JSON_DEPTH

_FORMATS = {"json": "json", "yaml": "yaml", "yml": "yaml", "env": "env"}
_COMMENT = re.compile(r"\s#")
_QUOTED = re.compile(r"""(['"])(.*)\1""")
_QUOTED_THEN_COMMENT = re.compile(r"""(['"])(.*?)\1\s+#.*""")


def format_of(name: str) -> str:
    """From a file's name. `-`, which is a standard stream, holds JSON."""
    ending = "json" if name == "-" else PurePath(name).name.rpartition(".")[2].lower()
    if ending not in _FORMATS:
        raise InvalidError(
            f"The format of {name} is not known. "
            "End its name in .json, .yaml or .env, or give --file-format."
        )
    return _FORMATS[ending]


def parse_table(text: str, form: str, source: str) -> dict[str, Any]:
    """Errors never quote the text, which may hold passwords."""
    if not text.strip():
        raise InvalidError(f"{source} is empty.")
    try:
        table = {"json": _parse_json, "yaml": _parse_yaml, "env": _parse_env}[form](text)
    except InvalidError as error:
        raise InvalidError(f"{source}: {error}") from None
    except RecursionError:
        raise InvalidError(f"{source} is nested too deeply.") from None
    if not isinstance(table, dict):
        raise InvalidError(f"{source} must hold one mapping of names to values.")
    return table


def render_table(table: dict[str, Any], form: str) -> str:
    if form == "json":
        return json.dumps(table, indent=4, ensure_ascii=False) + "\n"
    if form == "yaml":
        return yaml.safe_dump(table, allow_unicode=True, sort_keys=False)
    return "".join(_env_line(name, value) for name, value in table.items())


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in pairs:
        if table.setdefault(name, value) != value:
            raise InvalidError(f"{name!r} is given twice, with different values. Keep one.")
    return table


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InvalidError(f"{where} is not valid JSON: {error.msg}.") from None
    except ValueError:
        raise InvalidError("a number has too many digits. Put it in quotes.") from None


class _Loader(yaml.SafeLoader):
    """Keeps as text what YAML would rewrite: dates, and numbers such as 007, 1.10 and 12:30."""

    def fetch_flow_collection_start(self, kind: Any) -> None:
        """The scanner's time grows with the square of the depth."""
        if self.flow_level >= MAX_JSON_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(kind)

    def text(self, node: yaml.ScalarNode) -> str:
        return str(self.construct_scalar(node))

    def number(self, node: yaml.ScalarNode) -> object:
        try:
            number = json.loads(self.text(node))
        except ValueError:
            return node.value
        return number if json.dumps(number) == node.value else node.value

    def switch(self, node: yaml.ScalarNode) -> object:
        return self.bool_values.get(self.text(node).lower(), node.value)

    def mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise InvalidError(f"line {node.start_mark.line + 1} is not the mapping that it says.")
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise InvalidError(f"line {node.start_mark.line + 1} has a key that is not text.")
        _unique((key.value, repr(value)) for key, value in node.value if key.value != "<<")
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.number)
_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader.switch)
for _tag in ("map", "set"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.mapping)
for _tag in ("timestamp", "binary", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.text)


def _parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidError(f"line {line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise InvalidError("it holds a control character, which YAML does not allow.") from None


def _parse_env(text: str) -> dict[str, Any]:
    pairs = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        name, separator, value = line.removeprefix("export ").partition("=")
        if not separator or not name.strip():
            raise InvalidError(f"line {number} must be written as NAME=value.")
        pairs.append((name.strip(), _env_value(value.strip(), number)))
    return _unique(pairs)


def _env_value(text: str, line_number: int) -> str:
    if quoted := _QUOTED.fullmatch(text) or _QUOTED_THEN_COMMENT.fullmatch(text):
        return quoted[2]
    if _COMMENT.search(text):
        # Airflow keeps it in the value, and shells do not.
        raise InvalidError(
            f"on line {line_number}, ' #' may begin a comment or belong to the value. "
            "Put the value in quotes."
        )
    return text


def _env_line(name: str, value: str) -> str:
    bare = (
        value == value.strip() and not value.startswith(("'", '"')) and not _COMMENT.search(value)
    )
    line = f"{name}={value}\n" if bare else f"{name}='{value}'\n"
    if "\n" in line[:-1] or "\r" in line or _parse_env(line) != {name: value}:
        raise InvalidError(f"{name!r} cannot be written as one NAME=value line. Export as JSON.")
    return line
