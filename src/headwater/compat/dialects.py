"""Decides which Airflow's meaning a DAG file has, from its imports and the settings."""

import ast
import builtins
import contextlib
import fnmatch
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headwater.model.dialects import Dialect, DialectChoice
from headwater.model.findings import Finding
from headwater.model.settings import RunnerSettings

_AIRFLOW_3 = ("airflow.sdk", "airflow.providers.standard")
_FRAMEWORKS = ("airflow", "headwater")


class Import(NamedTuple):
    module: str
    file: str
    line: int


class Evidence:
    def __init__(self) -> None:
        self.seen: list[Import] = []
        self.guesses: dict[tuple[str, int], DialectChoice] = {}
        """By file and number of imports seen, as a file may define thousands of DAGs."""

    @property
    def imports(self) -> list[Import]:
        """The imports of Airflow and Headwater so far, by the file or through other modules."""
        return _framework_imports(self.seen)


# A helper runs its imports once per process, but they are evidence for every file that uses it.
_imports_by_module: dict[str, list[Import]] = {}


@contextlib.contextmanager
def watch_imports() -> Iterator[Evidence]:
    evidence, original = Evidence(), builtins.__import__

    def watched(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        module = original(name, globals, locals, fromlist or (), level)
        importer = str((globals or {}).get("__name__"))
        if globals and importer.partition(".")[0] not in _FRAMEWORKS:
            frame = sys._getframe(1)
            base = getattr(module, "__name__", name) if level else name
            made = [
                Import(imported, frame.f_code.co_filename, frame.f_lineno)
                for imported in (base, *(f"{base}.{item}" for item in fromlist or ()))
                if imported in sys.modules
            ]
            evidence.seen.extend(made)
            _imports_by_module.setdefault(importer, []).extend(made)
        return module

    builtins.__import__ = watched
    try:
        yield evidence
    finally:
        if builtins.__import__ is watched:
            builtins.__import__ = original


def _framework_imports(seen: list[Import]) -> list[Import]:
    reached, followed = list(seen), set[str]()
    for found in reached:
        if found.module not in followed:
            followed.add(found.module)
            reached += _imports_by_module.get(found.module, ())
    return [found for found in dict.fromkeys(reached) if _is_under(found.module, _FRAMEWORKS)]


def _is_under(module: str, packages: Sequence[str]) -> bool:
    return any(module == package or module.startswith(package + ".") for package in packages)


def choose(
    file: str, evidence: Evidence, settings: RunnerSettings, stored: Dialect | None
) -> tuple[DialectChoice, list[Finding]]:
    """The dialect of a DAG in `file`, given the one stored at its first load, if any."""
    if pinned := _pinned(file, settings):
        return pinned, []
    if (key := (file, len(evidence.seen))) not in evidence.guesses:
        evidence.guesses[key] = _guess(file, evidence, settings)
    guess = evidence.guesses[key]
    if stored is None or stored is guess.dialect:
        return guess, []
    finding = Finding(
        code="dialect-changed",
        message=(
            f"The file now reads as Airflow {guess.dialect} ({guess.evidence}), but it was first "
            f"loaded as Airflow {stored} and stays so, since a change would shift its dates."
        ),
        fix=(
            f"To move it, put {pin_line(file, guess.dialect)} in headwater.toml. "
            f'To keep it, put the same with "{stored}".'
        ),
        file=file,
    )
    return DialectChoice(stored, "stored at its first load"), [finding]


def pin_line(file: str, dialect: Dialect) -> str:
    pattern = file.replace("[", "[[]").replace("\\", "\\\\").replace('"', '\\"')
    return f'airflow_version."{pattern}" = "{dialect}"'


def _pinned(file: str, settings: RunnerSettings) -> DialectChoice | None:
    for pattern, dialect in settings.airflow_version_by_path:
        forms = (pattern, pattern.replace("**/", ""), pattern.rstrip("/") + "/*")
        if any(fnmatch.fnmatchcase(file, form) for form in forms):
            return DialectChoice(dialect, f"airflow_version is set for {pattern}", pinned=True)
    if settings.airflow_version:
        return DialectChoice(settings.airflow_version, "airflow_version is set", pinned=True)
    return None


def _guess(file: str, evidence: Evidence, settings: RunnerSettings) -> DialectChoice:
    # An installed library often supports both generations, so its imports count only when the
    # project's own files say nothing, as when a shared package builds the whole DAG.
    every = evidence.imports
    own = [found for found in every if not _is_installed(found.file, settings)]
    imports = own or every
    modern = [found for found in imports if _is_under(found.module, _AIRFLOW_3)]
    if modern := modern or _written(os.path.join(settings.dags_folder, file)):
        return DialectChoice(Dialect.V3_4, _described(modern[0], settings))
    if old := [found for found in imports if _is_under(found.module, ["airflow"])]:
        return DialectChoice(
            Dialect.V2, f"{_described(old[0], settings)}, and nothing imports airflow.sdk"
        )
    if imports:
        return DialectChoice(Dialect.V3_4, _described(imports[0], settings))
    return DialectChoice(Dialect.V2, "nothing imports airflow.sdk")


def _is_installed(path: str, settings: RunnerSettings) -> bool:
    inside = path.removeprefix(settings.dags_folder + os.sep)
    return not {"site-packages", "dist-packages"}.isdisjoint(inside.split(os.sep))


def _written(path: str) -> list[Import]:
    """Airflow 3 imports in the file's text. Those inside a task have not run yet."""
    try:
        with open(path, "rb") as stream:
            source = stream.read()
        if not any(package.encode() in source for package in _AIRFLOW_3):
            return []
        nodes = list(ast.walk(ast.parse(source)))
    except (OSError, SyntaxError, ValueError):
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found.append(Import(node.module, path, node.lineno))
        elif isinstance(node, ast.Import):
            found += [Import(alias.name, path, node.lineno) for alias in node.names]
    return [each for each in found if _is_under(each.module, _AIRFLOW_3)]


def _described(found: Import, settings: RunnerSettings) -> str:
    path = found.file.removeprefix(settings.dags_folder + os.sep)
    path = path.removeprefix(settings.project_folder + os.sep)
    return f"{path}:{found.line} imports {found.module}"
