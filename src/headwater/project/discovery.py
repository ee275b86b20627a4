"""Finding the DAG files in a folder."""

import collections
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from headwater.model.forking import Stamp
from headwater.model.settings import Settings
from headwater.rules.ignore_rules import (
    IGNORE_FILE,
    IgnoreRule,
    is_ignored,
    may_hold_dags,
    parse_rules,
)
from headwater.system.stamps import is_litter, stamp_of

SUFFIXES = (".py", ".zip")


@dataclass(slots=True)
class Scan:
    files: dict[str, Stamp] = field(default_factory=dict)
    """By name relative to the DAGs folder, with forward slashes."""
    folders: set[str] = field(default_factory=set)
    """The real paths of the folders in which a change may change `files`."""


@dataclass(frozen=True, slots=True)
class _Folder:
    path: str
    prefix: str
    rules: tuple[IgnoreRule, ...]


class Discovery:
    """Scans the DAGs folder. A file is read again only when it has changed."""

    def __init__(self, settings: Settings, only: str | None = None) -> None:
        self._root = settings.runner.dags_folder
        self._home = os.path.realpath(settings.home)
        self._only = only
        core = settings.runner.airflow_config.get("core", {})
        safe_mode = core.get("dag_discovery_safe_mode", "true")
        self._safe_mode = safe_mode.strip().lower() not in ("false", "f", "0")
        self._syntax = settings.ignore_syntax
        if self._syntax == "auto" and core.get("dag_ignore_file_syntax") in ("glob", "regexp"):
            self._syntax = core["dag_ignore_file_syntax"]
        self._verdicts: dict[str, tuple[Stamp, bool]] = {}

    def scan(self) -> Scan:
        scan = Scan()
        for _ in self.fill(scan):
            pass
        return scan

    def fill(self, scan: Scan) -> Iterator[None]:
        """Scan in steps of one file."""
        if self._only is not None:
            path = os.path.join(self._root, self._only)
            scan.files[self._only] = stamp_of(path)
            scan.folders.add(os.path.dirname(os.path.realpath(path)))
            return
        verdicts = {}
        for file, path in self._candidates(scan.folders):
            stamp = stamp_of(path)
            known = self._verdicts.get(file)
            verdicts[file] = known if known and known[0] == stamp else (stamp, self._wanted(path))
            if stamp is not None and verdicts[file][1]:
                scan.files[file] = stamp
            yield
        self._verdicts = verdicts

    def _candidates(self, folders: set[str]) -> Iterator[tuple[str, str]]:
        """Each real folder is entered once, by its own name rather than by a link if it can be."""
        pending = collections.deque([_Folder(self._root, "", ())])
        visited = set()
        while pending:
            folder = pending.popleft()
            real = os.path.realpath(folder.path)
            if real in visited or (folder.prefix and self._is_foreign(real)):
                continue
            visited.add(real)
            folders.add(real)
            rules = (*folder.rules, *self._rules_in(folder))
            for entry, is_folder in _entries(folder.path):
                name = folder.prefix + entry.name
                if is_ignored(rules, name, is_folder, functools.partial(_read, entry.path)):
                    continue
                if is_folder:
                    enqueue = pending.append if entry.is_symlink() else pending.appendleft
                    enqueue(_Folder(entry.path, name + "/", rules))
                    continue
                if entry.is_symlink():
                    folders.add(os.path.dirname(os.path.realpath(entry.path)))
                yield name.encode(errors="backslashreplace").decode(), entry.path

    def _is_foreign(self, real: str) -> bool:
        """Headwater's home, a virtual environment, or a link that leads above the DAGs folder."""
        return (
            real == self._home
            or os.path.exists(os.path.join(real, "pyvenv.cfg"))
            or os.path.realpath(self._root).startswith(os.path.join(real, ""))
        )

    def _rules_in(self, folder: _Folder) -> list[IgnoreRule]:
        text = _read(os.path.join(folder.path, IGNORE_FILE)).decode("utf-8-sig", errors="replace")
        return parse_rules(text, folder.prefix, self._syntax)

    def _wanted(self, path: str) -> bool:
        """A file that cannot be read is wanted, so that its load says what is wrong."""
        if path.endswith(".zip"):
            return _zip_may_hold_dags(path)
        return not self._safe_mode or not os.access(path, os.R_OK) or may_hold_dags(_read(path))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except OSError:
        return b""


class NoDiscovery(Discovery):
    def fill(self, scan: Scan) -> Iterator[None]:
        return iter(())


def _entries(folder: str) -> Iterator[tuple[os.DirEntry[str], bool]]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        if is_litter(entry.name) or entry.name == "node_modules":
            continue
        try:
            is_folder = entry.is_dir()
            wanted = is_folder or (entry.name.endswith(SUFFIXES) and entry.is_file())
        except OSError:
            continue
        if wanted:
            yield entry, is_folder


def _zip_may_hold_dags(path: str) -> bool:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".py") and "/" not in name:
                    with archive.open(name) as member:
                        if may_hold_dags(member.read(1024 * 1024)):
                            return True
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False
    return False
