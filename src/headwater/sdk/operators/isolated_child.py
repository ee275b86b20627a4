"""Calls one function in another Python, and carries values there and back.

This file is copied and run by that Python, which may be as old as 3.8 and have nothing installed,
so it uses only the standard library. The task's side imports it for `pack` and `unpack`.
"""

from __future__ import annotations
import __future__

import base64
import datetime as dt
import importlib
import json
import os
import sys
import traceback
import types
from typing import Any

_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def pack(value: Any, serializer: str) -> Any:
    """As JSON data. Only a part that has no such form goes through the author's serializer."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in _COLLECTIONS.values():
        return [kind.__name__, [pack(item, serializer) for item in value]]
    if kind is dict:
        return ["dict", [[pack(k, serializer), pack(v, serializer)] for k, v in value.items()]]
    if kind is types.SimpleNamespace:
        return ["namespace", pack(vars(value), serializer)]
    if kind is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    is_pendulum = kind.__module__.startswith("pendulum.")
    if kind is dt.datetime or (is_pendulum and isinstance(value, dt.datetime)):
        return ["datetime", [value.isoformat(), getattr(value.tzinfo, "key", None), is_pendulum]]
    return ["object", base64.b64encode(importlib.import_module(serializer).dumps(value)).decode()]


def unpack(data: Any, serializer: str) -> Any:
    if not isinstance(data, list):
        return data
    tag, body = data
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](unpack(item, serializer) for item in body)
    if tag == "dict":
        return {unpack(k, serializer): unpack(v, serializer) for k, v in body}
    if tag == "namespace":
        return types.SimpleNamespace(**unpack(body, serializer))
    if tag == "datetime":
        return _moment(*body)
    raw = base64.b64decode(body)
    return raw if tag == "bytes" else importlib.import_module(serializer).loads(raw)


def _moment(text: str, zone: str | None, is_pendulum: bool) -> Any:
    """The zone's name and pendulum's class are restored as far as this Python has them."""
    moment = dt.datetime.fromisoformat(text)
    try:
        if zone:
            moment = moment.astimezone(importlib.import_module("zoneinfo").ZoneInfo(zone))
    except (ImportError, KeyError):
        pass
    try:
        return (
            importlib.import_module("pendulum").instance(moment, tz=None) if is_pendulum else moment
        )
    except ImportError:
        return moment


def _define(call: dict[str, Any]) -> Any:
    """The function alone, with its own file name and line numbers for tracebacks."""
    namespace: dict[str, Any] = {
        "__name__": "__main__",
        "__file__": call["file"],
        "os": os,
        "sys": sys,
        "virtualenv_string_args": call["string_args"],
    }
    flags = __future__.annotations.compiler_flag
    exec(compile(call["source"], call["file"], "exec", flags=flags), namespace)
    return namespace[call["name"]]


def _answer(call: dict[str, Any]) -> dict[str, Any]:
    serializer = call["serializer"]
    try:
        function = _define(call)
        result = function(*unpack(call["args"], serializer), **unpack(call["kwargs"], serializer))
        if isinstance(result, types.CoroutineType):
            result = importlib.import_module("asyncio").run(result)
        return {"result": pack(result, serializer)}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def main(call_path: str, answer_path: str) -> int:
    with open(call_path, encoding="utf-8") as file:
        call = json.load(file)
    sys.path.extend(call["import_paths"])
    answer = _answer(call)
    with open(answer_path, "w", encoding="utf-8") as file:
        json.dump(answer, file)
    return 1 if "error" in answer else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
