"""Variables: from a secrets back end, then `AIRFLOW_VAR_*`, then the store."""

import json
import os
from typing import Any

from headwater.model.queries import GetVariable, ListVariableKeys, SetVariable
from headwater.sdk import channel
from headwater.sdk.awaitables import off_loop
from headwater.sdk.exceptions import AirflowRuntimeError
from headwater.sdk.logs import task_logger
from headwater.sdk.masking import mask_secret
from headwater.sdk.secrets_backends import ask_backend

_NO_DEFAULT: Any = object()


class VariableNotFoundError(KeyError, AirflowRuntimeError):
    """Airflow 2 raises the first base and Airflow 3 the second, and code catches either."""

    def __str__(self) -> str:
        return str(self.args[0])


def _environment_name(key: str) -> str:
    return f"AIRFLOW_VAR_{key.upper()}"


def _text_of(key: str) -> str | None:
    text: str | None = ask_backend("get_variable", key)
    if text is None:
        text = os.environ.get(_environment_name(key))
    if text is None and channel.connected():
        return channel.ask(GetVariable(key))
    return text


class Variable:
    def __init__(
        self, key: str, val: Any = None, description: str | None = None, value: Any = None
    ):
        self.key = key
        self.value = self.val = value if val is None else val
        self.description = description

    @classmethod
    def get(
        cls,
        key: str,
        default: Any = _NO_DEFAULT,
        deserialize_json: bool = False,
        *,
        default_var: Any = _NO_DEFAULT,
    ) -> Any:
        text = _text_of(key)
        if text is None:
            fallback = default_var if default is _NO_DEFAULT else default
            if fallback is _NO_DEFAULT:
                raise VariableNotFoundError(
                    f"Variable '{key}' does not exist. Set it with `headwater variables set`, "
                    f"or as {_environment_name(key)} in the environment."
                )
            return fallback
        mask_secret(text, key)
        if not deserialize_json:
            return text
        try:
            value = json.loads(text)
        except ValueError as error:
            error.add_note(f"Variable '{key}' was asked for as JSON.")
            raise
        mask_secret(value, key)
        return value

    @classmethod
    def set(
        cls, key: str, value: Any, description: str | None = None, serialize_json: bool = False
    ) -> None:
        text = json.dumps(value, indent=2) if serialize_json else str(value)
        mask_secret(text, key)
        channel.ask(SetVariable(key, text, description))
        if _environment_name(key) in os.environ:
            task_logger().warning(
                "Variable '%s' is stored, but reading it gives %s while that is set.",
                key,
                _environment_name(key),
            )

    @classmethod
    def update(cls, key: str, value: Any, serialize_json: bool = False) -> None:
        """Like `set`, but only for a Variable that exists."""
        cls.get(key)
        cls.set(key, value, serialize_json=serialize_json)

    @classmethod
    def setdefault(
        cls, key: str, default: Any, description: str | None = None, deserialize_json: bool = False
    ) -> Any:
        found = cls.get(key, None, deserialize_json)
        if found is not None:
            return found
        if default is None:
            raise ValueError(f"Variable.setdefault('{key}') needs a default that is not None.")
        cls.set(key, default, description, serialize_json=deserialize_json)
        return default

    @classmethod
    def delete(cls, key: str) -> None:
        channel.ask(SetVariable(key, None))

    @classmethod
    def keys(cls, prefix: str | None = None) -> list[str]:
        """Of the store's Variables; those in the environment are not listed."""
        return channel.ask(ListVariableKeys(prefix or ""))

    @classmethod
    async def aget(cls, *args: Any, **kwargs: Any) -> Any:
        return await off_loop(cls.get, *args, **kwargs)

    @classmethod
    async def aset(cls, *args: Any, **kwargs: Any) -> None:
        await off_loop(cls.set, *args, **kwargs)

    @classmethod
    async def adelete(cls, key: str) -> None:
        await off_loop(cls.delete, key)

    @classmethod
    async def akeys(cls, prefix: str | None = None) -> list[str]:
        return await off_loop(cls.keys, prefix)


class VariableAccessor:
    """`var.value` and `var.json` in templates."""

    def __init__(self, deserialize_json: bool) -> None:
        self._deserialize_json = deserialize_json

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__") or key == "_deserialize_json":
            raise AttributeError(key)
        return self.get(key)

    def get(self, key: str, default: Any = _NO_DEFAULT) -> Any:
        return Variable.get(key, default, self._deserialize_json)

    def __repr__(self) -> str:
        return f"<var.{'json' if self._deserialize_json else 'value'}>"
