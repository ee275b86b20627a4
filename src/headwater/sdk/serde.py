"""Values as JSON text, with a tag on whatever JSON has no form for. Nothing is pickled."""

import enum
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from headwater.model.limits import MAX_JSON_DEPTH
from headwater.sdk.lazy import unwrap
from headwater.sdk.serde_kinds import KINDS

TAG = "__type__"

_BY_TAG = {kind.tag: kind for kind in KINDS}
_PLAIN = frozenset({str, int, bool, type(None)})
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def dumps(value: Any, *, inner_tuples: bool = True) -> str:
    """Raises TypeError or ValueError, naming the part that cannot be encoded.

    Without `inner_tuples`, a tuple in a list or a dict becomes a list, as on Airflow 2.
    """
    text = _ENCODER.encode(serialize(value, 0, inner_tuples))
    if text.isascii():
        return text
    # Lone surrogates, as in badly encoded file names, can travel only as escapes.
    return text.encode("utf-8", "backslashreplace").decode()


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_revive) if TAG in text else json.loads(text)


def serialize(value: Any, depth: int = 0, inner_tuples: bool = True) -> Any:
    """`value` as plain JSON data. As on Airflow, the keys of a dict become strings."""
    value = unwrap(value)
    exact = type(value)
    if exact in _PLAIN:
        return value
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"it is nested more than {MAX_JSON_DEPTH} deep, or contains itself")
    if exact is list or (exact is tuple and depth and not inner_tuples):
        return [serialize(item, depth + 1, inner_tuples) for item in value]
    if exact is dict:
        return _serialize_dict(value, depth, inner_tuples)
    if exact is float:
        return value if math.isfinite(value) else {TAG: "float", "value": repr(value)}
    for kind in KINDS:
        if kind.matches(value):
            return {TAG: kind.tag, "value": serialize(kind.pack(value), depth + 1)}
    return serialize(_reduced(value), depth + 1)


def deserialize(data: Any) -> Any:
    return loads(json.dumps(data))


def _serialize_dict(value: dict[Any, Any], depth: int, inner_tuples: bool) -> Any:
    items = {_key(key): serialize(item, depth + 1, inner_tuples) for key, item in value.items()}
    return {TAG: "dict", "value": list(map(list, items.items()))} if TAG in items else items


def _key(key: Any) -> str:
    return str(key.value if isinstance(key, enum.Enum) and isinstance(key, str) else key)


def _reduced(value: Any) -> Any:
    """The built-in value that a subclass or a look-alike stands for."""
    if isinstance(value, enum.Enum):
        return value.value
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        # In nanoseconds, these would turn into bare integers.
        if str(value.dtype).endswith("64[ns]"):
            value = value.astype(str(value.dtype).replace("[ns]", "[us]"))
        return value.tolist()
    if isinstance(value, str):
        return str.__str__(value)
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(
        f"a value of type {type(value).__qualname__} cannot be encoded. Use JSON values, dates, "
        "dataclasses, attrs or pydantic models, or give the class serialize() and deserialize()"
    )


def _revive(data: dict[str, Any]) -> Any:
    tag = data.get(TAG)
    if tag is None:
        return data
    if tag == "dict":
        return dict(data["value"])
    if tag == "float":
        return float(data["value"])
    return _BY_TAG[tag].unpack(data["value"])
