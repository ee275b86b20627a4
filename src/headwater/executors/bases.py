"""Summing up what an import rested on, so that a later start can tell that none of it changed."""

import functools
import hashlib
import importlib.metadata
import os
import sys
from collections.abc import Iterable

from msgspec.structs import replace

from headwater.executors.imports import Inputs
from headwater.model.base import encode
from headwater.model.forking import Stamp
from headwater.model.loading import Basis
from headwater.model.settings import Settings
from headwater.rules.sensitive_names import DEFAULT_SENSITIVE_FIELDS, is_sensitive
from headwater.system.stamps import is_folder, stamp_of

_MAX_READ_BYTES = 1024 * 1024
_SECRET_WORDS = DEFAULT_SENSITIVE_FIELDS | {"conn", "key", "url", "backend"}


class Bases:
    """Files count by content, which outlasts a new checkout or container; large ones by stamp."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._contents: dict[str, tuple[Stamp, Stamp]] = {}

    def of(self, inputs: Inputs, sections_path: str | None) -> Basis:
        paths = tuple(sorted(inputs.stamps))
        return Basis(
            paths,
            self._digest(paths, sections_path),
            tuple(sorted(inputs.variables - inputs.own_variables)),
            tuple(sorted(inputs.prefixes)),
            tuple(sorted(inputs.connections)),
        )

    def holds(self, basis: Basis, sections_path: str | None) -> bool:
        """Its Variables and Connections are for the store to vouch for."""
        return basis.digest == self._digest(basis.paths, sections_path)

    def _digest(self, paths: Iterable[str], sections_path: str | None) -> str:
        contents = [self._content(path) for path in (*paths, sections_path) if path]
        return hashlib.sha256(self._setting + encode(contents)).hexdigest()

    @functools.cached_property
    def _setting(self) -> bytes:
        """The digest is stored in the clear, so no option that may be a secret goes into it."""
        runner = self._settings.runner
        config = {
            section: {k: v for k, v in options.items() if not is_sensitive(k, _SECRET_WORDS)}
            for section, options in runner.airflow_config.items()
        }
        runner = replace(runner, airflow_config=config, base_url="")
        versions = (importlib.metadata.version("headwater"), sys.version)
        return encode((versions, runner, self._settings.ignore_findings))

    def _content(self, path: str) -> Stamp:
        stamp = stamp_of(path)
        if stamp is None or is_folder(stamp):
            return stamp
        known = self._contents.get(path)
        if known is None or known[0] != stamp:
            known = self._contents[path] = (stamp, _hash_of(path) or stamp)
        return known[1]


def _hash_of(path: str) -> str | None:
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MAX_READ_BYTES:
            return None
        with open(path, "rb") as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except OSError:
        return None
