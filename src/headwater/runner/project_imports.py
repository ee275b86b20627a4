"""Importing the project's own modules: always from source, never from cached bytecode."""

import functools
import os
import site
import sys
import zlib
from importlib import machinery
from importlib.util import spec_from_file_location
from types import CodeType

from headwater.model.settings import RunnerSettings

_DAG_MODULE = "headwater_dag_"
_OWN_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class Project:
    """The folders that hold a user's code and data."""

    def __init__(self, settings: RunnerSettings) -> None:
        roots = {settings.dags_folder, settings.project_folder, *settings.import_paths}
        roots |= {os.path.realpath(root) for root in roots}
        libraries = {sys.prefix, sys.base_prefix, site.getusersitepackages(), _OWN_PACKAGE}
        libraries |= {"/proc", "/sys", "/dev"}
        owners = dict.fromkeys(libraries, False) | dict.fromkeys(roots, True)
        # The innermost folder decides: a project may hold a virtual environment, or lie in one.
        self._owners = sorted(
            ((os.path.join(folder, ""), owned) for folder, owned in owners.items()),
            key=lambda entry: -len(entry[0]),
        )

    def holds(self, path: str) -> bool:
        """`path` is absolute."""
        path += os.sep
        for folder, owned in self._owners:
            if path.startswith(folder):
                return owned and "/site-packages/" not in path[len(folder) - 1 :]
        return False


class _SourceLoader(machinery.SourceFileLoader):
    """Python trusts bytecode if size and whole seconds match, which can hide a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def enable(settings: RunnerSettings) -> Project:
    """Put the project's folders last on `sys.path`, where no file can shadow a library."""
    project = Project(settings)
    sys.path.extend(path for path in settings.import_paths if path not in sys.path)
    sys.path_hooks.insert(0, functools.partial(_finder_for, project))
    for path in list(sys.path_importer_cache):
        if project.holds(path):
            del sys.path_importer_cache[path]
    return project


def module_name(file: str) -> str:
    """A DAG file's name in `sys.modules`: the same in every process, and no other module's."""
    stem = os.path.splitext(os.path.basename(file))[0]
    plain = "".join(letter if letter.isalnum() else "_" for letter in stem)
    return f"{_DAG_MODULE}{zlib.crc32(os.fsencode(file)):08x}_{plain}"


class DagFileFinder:
    """Lets a process that has imported no DAG file find a class, such as a trigger, in one."""

    def __init__(self, dags_folder: str) -> None:
        self._root = dags_folder

    def find_spec(
        self, name: str, path: object, target: object = None
    ) -> machinery.ModuleSpec | None:
        if not name.startswith(_DAG_MODULE):
            return None
        visited = set()
        for folder, subfolders, files in os.walk(self._root, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:
                subfolders.clear()
            visited.add(real)
            for file in (os.path.join(folder, file) for file in files if file.endswith(".py")):
                if module_name(os.path.relpath(file, self._root)) == name:
                    return spec_from_file_location(name, file, loader=_SourceLoader(name, file))
        return None


def _finder_for(project: Project, path: str) -> machinery.FileFinder:
    if not project.holds(os.path.abspath(path)) or not os.path.isdir(path):
        raise ImportError("not a folder of the project", path=path)
    return machinery.FileFinder(
        path,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
