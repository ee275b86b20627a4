"""What an import depends on: the project's files that it reads or misses, and the network."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

from headwater.model.forking import Stamp
from headwater.runner.project_imports import Project
from headwater.system.stamps import is_folder, stamp_of

_LISTINGS = frozenset({"os.listdir", "os.scandir"})
_NETWORK = frozenset(
    {"socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"}
)
_WATCHED = frozenset({"open", *_LISTINGS, *_NETWORK})


class Footprint:
    def __init__(self, project: Project) -> None:
        self.used_network = False
        self._project = project
        self._read: dict[str, Stamp] = {}
        self._written: set[str] = set()
        self._recording = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        # An audit hook cannot be removed, and is called in every task: it has to be cheap.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _WATCHED and self._recording:
                self._note(event, arguments, sys._getframe().f_back)

        sys.addaudithook(hook)
        sys.meta_path.append(self)
        self._recording = True
        try:
            yield
        finally:
            self._recording = False
            with contextlib.suppress(ValueError):
                sys.meta_path.remove(self)

    def stamps(self) -> dict[str, Stamp]:
        """What the import wrote itself is left out, or each import would call for the next."""
        written_in = {os.path.dirname(path) for path in self._written}
        return {
            path: stamp_of(path) if path in written_in else stamp
            for path, stamp in sorted(self._read.items())
            if path not in self._written and path.isprintable()
        }

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, this hears of each missing module, and notes where it may appear."""
        importer: FrameType | None = sys._getframe(1)
        while importer is not None and _is_import_system(importer):
            importer = importer.f_back
        if importer is None or not self._project.holds(importer.f_code.co_filename):
            return
        for folder in sys.path if path is None else path:
            package = os.path.abspath(os.path.join(folder, name.rpartition(".")[2]))
            self._note_read(package + ".py")
            self._note_read(package)

    def _note(self, event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if event in _NETWORK:
            self.used_network = True
            return
        if isinstance(arguments[0], int):
            return
        try:
            path = os.path.abspath(os.fsdecode(arguments[0] or "."))
        except (TypeError, OSError):
            return
        if event in _LISTINGS:
            # Else every file would depend on the listing of the whole DAGs folder.
            if caller is None or not _is_import_system(caller):
                self._note_read(path)
        elif arguments[2] & os.O_ACCMODE != os.O_RDONLY:
            self._written.add(path)
        else:
            self._note_read(path)

    def _note_read(self, path: str) -> None:
        if path in self._read or "__pycache__" in path or not self._project.holds(path):
            return
        # Stamping a folder lists it, which comes back here.
        self._read[path] = None
        stamp = stamp_of(path)
        if stamp is None or is_folder(stamp) or os.path.isfile(path):
            self._read[path] = stamp
        else:
            del self._read[path]


def _is_import_system(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return module.startswith(("importlib", "_frozen_importlib", "headwater.compat"))
