"""What a task yields to describe an event, and a version for data that is kept in files."""

import hashlib
import os
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from headwater.sdk.assets import Asset, AssetAlias, BaseAsset


class Metadata:
    """Yielded by a task to say more of the event on one of its outlets."""

    def __init__(
        self,
        asset: BaseAsset | str | None = None,
        extra: dict[str, Any] | None = None,
        alias: AssetAlias | str | None = None,
        *,
        target: BaseAsset | str | None = None,
        data_date: date | str | None = None,
        version: str | int | None = None,
    ) -> None:
        subject = target if asset is None else asset
        if not isinstance(subject, BaseAsset | str):
            raise TypeError("Metadata needs the asset first, as in Metadata(asset, {'rows': 3}).")
        self.asset = Asset(subject) if isinstance(subject, str) else subject
        self.extra = {} if extra is None else extra
        self.alias = AssetAlias(alias) if isinstance(alias, str) else alias
        self.data_date, self.version = data_date, version

    @property
    def uri(self) -> str:
        return self.asset.pointer.value

    @property
    def alias_name(self) -> str | None:
        return self.alias.name if self.alias else None

    def __repr__(self) -> str:
        return f"Metadata(asset={self.asset!r}, extra={self.extra!r}, alias={self.alias!r})"


def file_version(*paths: str | os.PathLike[str]) -> str:
    """A hash of the files' contents, and of the names and contents under each folder.

    Times, permissions and where the paths themselves are do not count. Their order does.
    """
    if not paths:
        raise TypeError("file_version needs at least one file or folder.")
    digest = hashlib.sha256()
    for number, root in enumerate(map(Path, paths)):
        for file in _files_under(root, frozenset()):
            with file.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha256").digest()
            digest.update(b"%d/%b\0%b" % (number, bytes(file.relative_to(root)), content))
    return digest.hexdigest()


def _files_under(path: Path, enclosing: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, except back into a folder that is being read."""
    if path.is_file():
        yield path
    elif path.is_dir():
        if (real := path.resolve()) not in enclosing:
            for child in sorted(path.iterdir()):
                yield from _files_under(child, enclosing | {real})
    elif not enclosing:
        raise FileNotFoundError(f"file_version: {path} is not a file or folder on this machine.")
