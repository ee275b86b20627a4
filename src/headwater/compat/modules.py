"""An `airflow.*` module: empty until a name is asked for."""

import importlib
import opcode
import os
import sys
from types import ModuleType

from headwater.compat import absent, refusals, stand_ins, table
from headwater.sdk import homes
from headwater.sdk.gaps import ORM

_IMPORT_FROM = opcode.opmap["IMPORT_FROM"]
_UNKNOWN = object()


class AirflowModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name == "__all__":
            return table.exports(self.__name__)
        caller = sys._getframe(1)
        # The import system probes a name before the importing line takes it.
        probing = caller.f_globals.get("__name__", "").endswith("importlib._bootstrap")
        # What an installed package imports is not the author's to mend.
        quietly = probing or f"{os.sep}site-packages{os.sep}" in caller.f_code.co_filename
        value = self._provided(name)
        if value is not _UNKNOWN and name in absent.SESSIONS:
            if not quietly:
                ORM.report(f"{self.__name__}.{name}")
            return value
        if value is not _UNKNOWN:
            vars(self)[name] = value
            return value
        if not name.startswith("__") and (gap := absent.gap_of(self.__name__, name)):
            # Not kept, so that each file that asks gets its own finding.
            return stand_ins.stand_in(f"{self.__name__}.{name}", gap, quietly=quietly)
        if caller.f_code.co_code[caller.f_lasti] == _IMPORT_FROM:
            # `from ... import` would replace an AttributeError's message with a bare one.
            raise ImportError(refusals.no_name(self.__name__, name), name=self.__name__)
        raise AttributeError(refusals.no_name(self.__name__, name))

    def _provided(self, name: str) -> object:
        module = self.__name__
        if target := table.declared(module).get(name):
            return homes.find(target)
        if table.lists_module(f"{module}.{name}"):
            return importlib.import_module(f"{module}.{name}")
        if name.startswith("_"):
            return _UNKNOWN
        for mirrored in table.mirrored(module):
            if (value := getattr(mirrored, name, _UNKNOWN)) is not _UNKNOWN:
                return value
        return homes.find(name) if table.is_borrowed(name) else _UNKNOWN

    def __setattr__(self, name: str, value: object) -> None:
        # Importing `airflow.decorators.task_group` must not hide the function of that name.
        if not (isinstance(value, AirflowModule) and name in table.declared(self.__name__)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *table.exports(self.__name__)})
