"""Importing one DAG file, and describing the DAGs that it makes."""

import importlib.machinery
import importlib.util
import linecache
import os
import sys
import time
from types import ModuleType
from typing import NamedTuple

from msgspec.structs import replace

from headwater import compat
from headwater.compat import dialects
from headwater.model.assets import AssetDefinition
from headwater.model.definitions import DagDefinition
from headwater.model.dialects import Dialect, DialectChoice
from headwater.model.errors import InvalidError
from headwater.model.findings import Finding, LoadError
from headwater.model.forking import Stamp
from headwater.model.loading import FileLoad
from headwater.model.options import DagOptions
from headwater.model.queries import GetDialects
from headwater.model.settings import RunnerSettings
from headwater.runner import project_imports
from headwater.runner.footprint import Footprint
from headwater.runner.load_errors import load_error
from headwater.sdk import channel, findings, registry
from headwater.sdk.asset_functions import assets_with_policy
from headwater.sdk.dag import DAG
from headwater.sdk.describe import describe
from headwater.sdk.scopes import DagContext

_NONE = DagOptions()
_SAVE_SECONDS = 0.3
"""How long a file may be missing while an editor replaces it."""


class LoadedFile(NamedTuple):
    load: FileLoad
    dags: dict[str, DAG]
    stamps: dict[str, Stamp]


def load_file(file: str, settings: RunnerSettings, source: str | None = None) -> LoadedFile:
    """Import `file`, which is relative to the DAGs folder, or `source` in its place."""
    compat.install()
    footprint = Footprint(project_imports.enable(settings))
    loading = _Loading(file, settings, source)
    try:
        loading.run(footprint)
    except BaseException as error:
        loading.errors.append(load_error(error, file, loading.path))
    stamps = footprint.stamps()
    stamps.pop(loading.path, None)
    load = FileLoad(
        file=file,
        dags=tuple(loading.definitions),
        errors=tuple(loading.errors),
        findings=loading.findings(),
        source=loading.source or "",
        opened=tuple(stamps),
        used_network=footprint.used_network,
        imported=loading.imported(),
        unused_assets=loading.unused_assets,
        options={name: o for name, dag in loading.dags.items() if (o := dag.when_options) != _NONE},
    )
    return LoadedFile(load, loading.dags, stamps)


class _Loading:
    def __init__(self, file: str, settings: RunnerSettings, source: str | None) -> None:
        self.file = file
        self.path = os.path.join(settings.dags_folder, file)
        self.source = source
        self.dags: dict[str, DAG] = {}
        self.definitions: list[DagDefinition] = []
        self.errors: list[LoadError] = []
        self.unused_assets: tuple[AssetDefinition, ...] = ()
        self._settings = settings
        self._findings: list[Finding] = []

    def run(self, footprint: Footprint) -> None:
        if self.source is None:
            self.source = _read_source(self.path)
        with footprint.recording():
            with dialects.watch_imports() as evidence:
                DagContext.expected_dialect = lambda: self._choose(evidence, None)[0].dialect
                module = _execute(self.source, self.file, self.path)
            self._findings += findings.take()
            dags = _dags_of(module)
            stored = _stored_dialects(dags)
            for dag in dags:
                self._describe(dag, evidence, stored.get(dag.dag_id))
            self.unused_assets = _unused_assets(self.definitions)

    def findings(self) -> tuple[Finding, ...]:
        noted = [*self._findings, *findings.take()]
        return tuple(dict.fromkeys(replace(each, file=self._shown(each.file)) for each in noted))

    def imported(self) -> dict[str, str]:
        return {
            dag_id: self._shown(home)
            for dag_id, dag in self.dags.items()
            if (home := dag._made_in) not in (None, self.path)
            and all(any(place.file == home for place in task._trail) for task in dag.tasks)
        }

    def _choose(
        self, evidence: dialects.Evidence, stored: Dialect | None
    ) -> tuple[DialectChoice, list[Finding]]:
        return dialects.choose(self.file, evidence, self._settings, stored)

    def _describe(self, dag: DAG, evidence: dialects.Evidence, stored: Dialect | None) -> None:
        """One DAG's fault does not keep the file's other DAGs from loading."""
        try:
            choice, noted = self._choose(evidence, stored)
            dag.dialect = choice.dialect
            dag.fileloc, dag.relative_fileloc = self.path, self.file
            definition = describe(dag, self.file, choice)
        except Exception as error:
            failure = load_error(error, self.file, self.path)
            line = failure.line or getattr(dag, "line", None)
            self.errors.append(replace(failure, line=line, dag_id=dag.dag_id))
            return
        for finding in (*noted, *findings.take()):
            self._findings.append(replace(finding, dag_id=finding.dag_id or dag.dag_id))
        if dag.dag_id in self.dags:
            self.errors.append(self._duplicate(definition))
        else:
            self.dags[dag.dag_id] = dag
            self.definitions.append(definition)

    def _duplicate(self, second: DagDefinition) -> LoadError:
        first = next(each for each in self.definitions if each.dag_id == second.dag_id)
        return LoadError(
            self.file,
            f"DAG id {second.dag_id!r} is a duplicate: line {first.line} of this file already "
            "defines it, and that DAG is the one that runs. Give each DAG an id of its own.",
            second.line,
        )

    def _shown(self, path: str | None) -> str:
        if path is None:
            return self.file
        return os.path.relpath(path, self._settings.dags_folder) if os.path.isabs(path) else path


def _read_source(path: str) -> str:
    if path.endswith(".zip"):
        raise InvalidError(
            f"{os.path.basename(path)} is a zip archive of DAG files, which Headwater does not "
            "load. Unpack it into the DAGs folder, or list it in .airflowignore."
        )
    deadline = time.monotonic() + _SAVE_SECONDS
    while not os.path.exists(path) and time.monotonic() < deadline:
        time.sleep(0.01)
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except OSError as error:
        raise InvalidError(f"{path} cannot be read: {error.strerror}.") from None
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise SyntaxError("the file holds a null byte; save it as UTF-8", (path, line, 1, None))
    return _decode(data, path)


def _decode(data: bytes, path: str) -> str:
    try:
        return importlib.util.decode_source(data)
    except UnicodeDecodeError as error:
        problem, line = str(error), error.object.count(b"\n", 0, error.start) + 1
    except SyntaxError as error:
        problem, line = error.msg, 1
    raise SyntaxError(
        f"{problem}. Save the file as UTF-8, or name its encoding in a coding line",
        (path, line, 1, None),
    )


def _execute(source: str, file: str, path: str) -> ModuleType:
    name = project_imports.module_name(file)
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Tracebacks and `inspect.getsource` must show this text, whatever the file holds by then.
    lines = [line + "\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[path] = (len(source), None, lines, path)
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    return module


def _dags_of(module: ModuleType) -> list[DAG]:
    # `isinstance` would wake lazy proxies, by asking them for their class.
    named = [value for value in list(vars(module).values()) if issubclass(type(value), DAG)]
    return list({id(dag): dag for dag in (*registry.take(), *named)}.values())


def _unused_assets(definitions: list[DagDefinition]) -> tuple[AssetDefinition, ...]:
    """A policy holds for every producer, even if no DAG names the object that has it."""
    used = {(a.uri, a.policy) for definition in definitions for a in definition.assets}
    return tuple(a.definition() for a in assets_with_policy() if (a.uri, a.policy) not in used)


def _stored_dialects(dags: list[DAG]) -> dict[str, Dialect]:
    if not dags or channel.connected() is None:
        return {}
    return channel.ask(GetDialects(tuple(dag.dag_id for dag in dags)))
