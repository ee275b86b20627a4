"""Keeping what the scheduler has been told of the DAG files in step with the disk."""

import functools
import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from headwater.executors.bases import Bases
from headwater.executors.import_queue import ImportQueue
from headwater.executors.imports import ImportResult, ImportSite, Inputs
from headwater.executors.polling import Poll
from headwater.executors.protocol import Code
from headwater.executors.reactor import Timer
from headwater.executors.section_file import STEADY_SECONDS, SectionFile
from headwater.executors.warm_parents import WarmParents
from headwater.model.base import encode
from headwater.model.forking import Stamp
from headwater.model.loading import Basis, FileLoad
from headwater.model.notices import Based, Loaded, Recalling, Removed
from headwater.project.discovery import SUFFIXES, Discovery, Scan
from headwater.project.settings import SETTINGS_FILE
from headwater.project.watching import FolderWatch
from headwater.rules.catalog import without_imported
from headwater.rules.ignore_rules import IGNORE_FILE
from headwater.rules.sections import apply_sections
from headwater.system.stamps import is_litter, stamp_of

_REMOVAL_SECONDS = 0.5
"""A file must stay away this long to count as removed: editors save by replacing it."""
_MIN_POLL_SECONDS = 5.0
_MAX_POLL_SECONDS = 30.0
_POLL_TO_SCAN_RATIO = 500
_PAUSE_TO_SCAN_RATIO = 20
_NETWORK_RELOAD_SECONDS = 30.0
_RETRY_SECONDS = 30.0
_MAX_RETRY_SECONDS = 600.0
_MAX_RESTLESS_IMPORTS = 3


@dataclass(slots=True)
class _File:
    inputs: Inputs | None = None
    load: FileLoad | None = None
    """As it was imported, without the options of `headwater.toml`."""
    digest: bytes | None = None
    """Of the load last told."""
    basis: Basis | None = None
    missing_since: float | None = None
    reload: Timer | None = None
    failures: int = 0
    restless: int = 0
    """How many imports in a row were out of date as soon as they ended."""


class DagFiles:
    def __init__(
        self,
        site: ImportSite,
        imports: ImportQueue,
        parents: WarmParents,
        discovery: Discovery,
        sections: SectionFile,
        *,
        watch: bool,
    ) -> None:
        self._site = site
        self._imports = imports
        self._parents = parents
        self._discovery = discovery
        self._sections = sections
        self._sections_report: FileLoad | None = None
        self._files: dict[str, _File] = {}
        self._report_is_owed = False
        self._untold: set[str] = set()
        self._awaited: set[str] = set()
        """The untold, but for those that the store is up to date with."""
        self._importers: dict[str, set[str]] = defaultdict(set)
        """By file, those that have been seen to import a DAG of its making."""
        self._bases = Bases(site.settings)
        self._scan = Scan()
        self._poll = Poll(site.reactor, self._look_for_changes, self._refresh)
        self._scan_seconds = 0.0
        self._folders: set[str] = set()
        self._input_paths: set[str] = set()
        self._next_refresh: Timer | None = None
        self._watch = FolderWatch() if watch else None
        if self._watch is not None:
            site.reactor.watch(self._watch.fileno(), self._heard)
            site.tell(Recalling(self._recall))
        self._refresh()

    def names(self) -> Collection[str]:
        return self._files.keys()

    def is_settled(self, patience_seconds: float) -> bool:
        running = self._imports.running
        slow = {each.code.file for each in running if each.age_seconds > patience_seconds}
        return self._awaited <= slow

    def record(self, result: ImportResult) -> None:
        """Tell of an import's result, if it is news, and see to when the next one is due."""
        if (file := self._files.get(result.code.file)) is not None:
            self._record(result.code.file, file, result)
        if self._report_is_owed and not self._imports.has_backlog:
            self._report_on_sections()

    def reload(self, outdated: Callable[[Inputs], bool]) -> None:
        """Import again whatever read something that has changed."""
        self._parents.retire_outdated(outdated)
        self._imports.restart(outdated)
        for name, file in self._files.items():
            if file.missing_since is None and file.inputs and outdated(file.inputs):
                self._imports.request(Code(name))

    def close(self) -> None:
        if self._watch is not None:
            self._watch.close()

    def _record(self, name: str, file: _File, result: ImportResult) -> None:
        if file.digest is not None and self._has_gone(result):
            if self._watch is None:
                # No scan will come to notice it.
                self._remove(name)
                self._report_is_owed = True
            return
        file.inputs, file.load = result.inputs, result.load
        for maker in result.load.imported.values():
            self._importers[maker].add(name)
        if self._tell(file):
            self._untold.discard(name)
            self._awaited.discard(name)
            self._tell_importers(name)
            self._report_is_owed = True
        if self._watch is not None:
            self._plan_reload(name, file, result)
            self._follow(name, file, result.inputs)
            self._tell_basis(name, file)

    def _tell(self, file: _File) -> bool:
        """Gives whether there was news."""
        if file.load is None:
            return False
        names = self._files.keys() & file.load.imported.values()
        own = without_imported(file.load, {name: self._files[name].load for name in names})
        load = apply_sections(own, self._sections.sections)
        before, file.digest = file.digest, hashlib.blake2b(encode(load)).digest()
        if file.digest != before:
            self._site.tell(Loaded(load))
        return file.digest != before

    def _tell_basis(self, name: str, file: _File) -> None:
        """The values of the Variables and Connections that it read may be new, if it is not."""
        if file.inputs is None:
            return
        basis = self._bases.of(file.inputs, self._sections.path)
        is_news = basis != file.basis or basis.variables or basis.prefixes or basis.connections
        if is_news and not file.inputs.changed():
            file.basis = basis
            self._site.tell(Based(name, basis))

    def _recall(self, stored: Mapping[str, Basis]) -> None:
        """Unchanged files are still imported, for what no basis shows, but last and unawaited."""
        for name in self._awaited & stored.keys():
            if self._bases.holds(stored[name], self._sections.path):
                self._awaited.discard(name)
        for name in sorted(self._awaited, reverse=True):
            self._imports.hurry(Code(name))

    def _tell_importers(self, name: str) -> None:
        """One that is out of date is about to be imported again, and is told of then."""
        for importer in sorted(self._files.keys() & self._importers.get(name, ())):
            file = self._files[importer]
            imports_it = file.load is not None and name in file.load.imported.values()
            if imports_it and file.inputs is not None and not file.inputs.changed():
                self._tell(file)

    def _report_on_sections(self) -> None:
        """Only when all files are in can a section be known to name nothing."""
        self._report_is_owed = False
        if self._untold or not self._sections.covers_all:
            return
        before = self._sections_report
        report = self._sections.report([each.load for each in self._files.values() if each.load])
        self._sections_report = report
        if before is not None and (report is None or report.file != before.file):
            self._site.tell(Removed(before.file))
        if report is not None and report != before:
            self._site.tell(Loaded(report))

    def _follow_sections(self) -> None:
        if self._sections.refresh():
            for name, file in self._files.items():
                self._tell(file)
                self._tell_basis(name, file)
            self._report_on_sections()
        if self._sections.is_changing:
            self._refresh_within(STEADY_SECONDS)

    def _has_gone(self, result: ImportResult) -> bool:
        path = os.path.join(self._site.settings.runner.dags_folder, result.code.file)
        return not result.load.dags and not os.path.exists(path)

    def _plan_reload(self, name: str, file: _File, result: ImportResult) -> None:
        """The cause of a failure may be one that cannot be watched, such as a missing library."""
        if file.reload is not None:
            file.reload.cancel()
        load = result.load
        file.failures = file.failures + 1 if load.errors and not load.dags else 0
        if load.used_network:
            delay = _NETWORK_RELOAD_SECONDS
        elif file.failures:
            delay = min(_RETRY_SECONDS * 2 ** min(file.failures - 1, 10), _MAX_RETRY_SECONDS)
        else:
            return
        request = functools.partial(self._imports.request, Code(name))
        file.reload = self._site.reactor.after(delay, request)

    def _follow(self, name: str, file: _File, inputs: Inputs) -> None:
        file.restless = file.restless + 1 if inputs.changed() else 0
        if file.restless >= _MAX_RESTLESS_IMPORTS:
            # The import changes its own input, in a way that the audit hook does not see.
            own = os.path.join(self._site.settings.runner.dags_folder, name)
            inputs.stamps = {
                path: seen if path == own else stamp_of(path)
                for path, seen in inputs.stamps.items()
            }
        if file.restless and inputs.changed():
            self._imports.request(Code(name))
        if not inputs.stamps.keys() <= self._input_paths:
            self._refresh_within(max(_REMOVAL_SECONDS, self._scan_seconds * _PAUSE_TO_SCAN_RATIO))

    def _heard(self) -> None:
        if self._watch is not None and any(map(self._matters, self._watch.take())):
            self._refresh()

    def _matters(self, path: str | None) -> bool:
        if path is None or path in self._input_paths or path in self._folders:
            return True
        folder, name = os.path.split(path)
        if name in (IGNORE_FILE, SETTINGS_FILE) or os.path.islink(path):
            return True
        return not is_litter(name) and (
            name.endswith(SUFFIXES) or folder in self._input_paths or os.path.isdir(path)
        )

    def _refresh(self) -> None:
        began = time.monotonic()
        if self._next_refresh is not None:
            self._next_refresh.cancel()
            self._next_refresh = None
        before = self._scan
        scan = self._scan = self._discovery.scan()
        self._reconcile(scan.files.keys(), began)
        if self._watch is None:
            return
        root = self._site.settings.runner.dags_folder
        known = {os.path.join(root, name): seen for name, seen in scan.files.items()}
        stamp = functools.cache(lambda path: known.get(path) or stamp_of(path))
        self.reload(lambda inputs: inputs.changed(stamp))
        self._hurry_edits(before.files, scan.files)
        self._follow_sections()
        self._aim_watch(self._watch, scan.folders, known)
        self._scan_seconds = time.monotonic() - began
        pause_seconds = min(self._scan_seconds * _POLL_TO_SCAN_RATIO, _MAX_POLL_SECONDS)
        self._poll.every(max(_MIN_POLL_SECONDS, pause_seconds))

    def _look_for_changes(self) -> Iterator[bool]:
        """Whether `_refresh`, which holds the scheduler up, would find anything to do."""
        scan = Scan()
        for _ in self._discovery.fill(scan):
            yield False
        yield scan != self._scan
        root = self._site.settings.runner.dags_folder
        stamp = functools.cache(stamp_of)
        for name, file in list(self._files.items()):
            own = {os.path.join(root, name): scan.files.get(name)}
            for path, seen in list(file.inputs.stamps.items()) if file.inputs else ():
                yield (own.get(path) or stamp(path)) != seen
        self._follow_sections()

    def _hurry_edits(self, before: dict[str, Stamp], scanned: dict[str, Stamp]) -> None:
        """A file that was just saved does not wait for a thousand others."""
        for name, _ in sorted(scanned.items() - before.items(), reverse=True) if before else ():
            self._imports.hurry(Code(name))

    def _refresh_within(self, seconds: float) -> None:
        if self._next_refresh is not None:
            if self._next_refresh.due <= time.monotonic() + seconds:
                return
            self._next_refresh.cancel()
        self._next_refresh = self._site.reactor.after(seconds, self._refresh)

    def _reconcile(self, present: Collection[str], now: float) -> None:
        for name in present:
            if name not in self._files:
                self._files[name] = _File()
                self._untold.add(name)
                self._awaited.add(name)
                self._imports.request(Code(name))
            self._files[name].missing_since = None
        count = len(self._files)
        for name in self._files.keys() - present:
            file = self._files[name]
            file.missing_since = file.missing_since or now
            if now - file.missing_since < _REMOVAL_SECONDS:
                self._refresh_within(_REMOVAL_SECONDS)
            else:
                self._remove(name)
        if len(self._files) < count:
            self._report_on_sections()

    def _remove(self, name: str) -> None:
        file = self._files.pop(name)
        if file.reload is not None:
            file.reload.cancel()
        self._untold.discard(name)
        self._awaited.discard(name)
        self._parents.retire(Code(name))
        self._site.tell(Removed(name))
        self._tell_importers(name)

    def _aim_watch(self, watch: FolderWatch, folders: set[str], scanned: dict[str, Stamp]) -> None:
        stamps: dict[str, Stamp] = {}
        if self._sections.path is not None:
            stamps[self._sections.path] = None
        for file in self._files.values():
            if file.inputs is not None:
                stamps |= file.inputs.stamps
        self._input_paths = set(stamps) | set(scanned)
        self._folders = set(map(_nearest_folder, folders))
        for path in stamps.keys() - scanned.keys():
            real = os.path.realpath(path)
            self._input_paths.add(real)
            self._folders.add(_nearest_folder(real))
        watch.watch(self._folders)


def _nearest_folder(path: str) -> str:
    """The path itself if it is a folder; else where it is, or would appear."""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path
