"""The sections of `headwater.toml` as they last made sense, while the file is edited."""

import os
import time
from collections.abc import Collection

from msgspec.structs import replace

from headwater.model.errors import HeadwaterError
from headwater.model.findings import LoadError
from headwater.model.forking import Stamp
from headwater.model.loading import FileLoad
from headwater.model.settings import RunnerSettings
from headwater.project.sections import read_sections, sections_file
from headwater.rules.sections import assets_behind_aliases, unknown_sections
from headwater.system.stamps import stamp_of

STEADY_SECONDS = 0.4
"""A file that is being saved is briefly empty or gone, which would turn every option off."""


class SectionFile:
    def __init__(self, settings: RunnerSettings, *, covers_all: bool) -> None:
        """Raises `InvalidError` if the file is broken, as there is nothing to fall back on yet."""
        self.covers_all = covers_all
        """Every DAG file is loaded, so a name that none has is a mistake."""
        self._settings = settings
        self._read = self._seen = self._look()
        self._seen_at = 0.0
        self._error: str | None = None
        self.sections = read_sections(settings)

    @property
    def path(self) -> str | None:
        return self._seen[0]

    @property
    def is_changing(self) -> bool:
        """Call `refresh` again in `STEADY_SECONDS`."""
        return self._seen != self._read

    def refresh(self) -> bool:
        """Whether the file has been read again."""
        if (found := self._look()) != self._seen:
            self._seen, self._seen_at = found, time.monotonic()
        if not self.is_changing or time.monotonic() - self._seen_at < STEADY_SECONDS:
            return False
        self._read = found
        try:
            self.sections, self._error = read_sections(self._settings), None
        except HeadwaterError as error:
            self._error = f"{error} The options stay as they were until it is mended."
        return True

    def report(self, loads: Collection[FileLoad]) -> FileLoad | None:
        """What is wrong with the file, in the form of a DAG file's faults, given all of those."""
        path = self._read[0]
        if path is None or not (self._error or self.sections.dags or self.sections.assets):
            return None
        name = os.path.relpath(path, self._settings.dags_folder)
        if self._error:
            return FileLoad(name, errors=(LoadError(name, self._error),))
        found = unknown_sections(self.sections, loads)
        findings = tuple(replace(each, file=name) for each in found)
        aliased = assets_behind_aliases(self.sections, loads)
        return FileLoad(name, findings=findings, unused_assets=aliased)

    def _look(self) -> tuple[str | None, Stamp]:
        file = sections_file(self._settings)
        return (None, None) if file is None else (str(file), stamp_of(str(file)))
