"""`ObjectStoragePath`: a `pathlib` path in any file system that fsspec knows."""

import importlib
import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from headwater.sdk import providers
from headwater.sdk.connections import Connection
from headwater.sdk.lazy import Lazy, unwrap

try:
    import fsspec  # type: ignore[import-untyped]
    from upath.extensions import ProxyUPath
except ImportError as error:
    raise ImportError(
        "ObjectStoragePath needs universal-pathlib. Install Headwater's `storage` extra."
    ) from error

_LOCAL = ("", "file", "local")
_CONNECTION_IN_URL = re.compile(r"^(\w[\w+.-]*://)([^/@]*)@")


def _file_system(protocol: str, conn_id: str, given: Mapping[str, Any]) -> Any:
    """A provider knows its Connections best, so one that has the scheme is asked first."""
    for _, path in providers.declared("filesystems") if protocol not in _LOCAL else ():
        module = importlib.import_module(path)
        if protocol in module.schemes:
            return module.get_fs(conn_id, dict(given))
    return fsspec.filesystem(protocol, **{**_options(protocol, conn_id), **given})


def _options(protocol: str, conn_id: str | None) -> dict[str, Any]:
    """A Connection, in the words of the protocol's fsspec driver."""
    if conn_id is None or protocol in (*_LOCAL, "memory"):
        return {}
    connection = Connection.get(conn_id)
    extra, login, password = connection.extra_dejson, connection.login, connection.password
    if protocol in ("s3", "s3a"):
        options = {
            "key": login or extra.get("aws_access_key_id"),
            "secret": password or extra.get("aws_secret_access_key"),
            "token": extra.get("aws_session_token"),
            "endpoint_url": extra.get("endpoint_url"),
            "client_kwargs": {key: extra[key] for key in ("region_name",) if key in extra},
        }
    elif protocol in ("gs", "gcs"):
        token = extra.get("keyfile_dict") or extra.get("key_path")
        options = {"project": extra.get("project"), "token": token}
    elif protocol in ("abfs", "abfss", "adl", "az"):
        options = {"account_name": login, "account_key": password, **extra}
    else:
        address = {"host": connection.host, "port": connection.port}
        options = {**address, "username": login, "password": password, **extra}
    return {name: value for name, value in options.items() if value}


class ObjectStoragePath(ProxyUPath):
    """`s3://conn_id@bucket/key`. The Connection is read at the first I/O, not at import."""

    __slots__ = ("conn_id",)
    __version__: ClassVar[int] = 1
    sep: ClassVar[str] = "/"

    def __init__(
        self, *args: Any, protocol: str | None = None, conn_id: str | None = None, **options: Any
    ) -> None:
        first, *rest = args or ("",)
        inherited = None
        if isinstance(first, ObjectStoragePath):
            inherited, first = first.conn_id, first.__wrapped__
        elif isinstance(first, str) and (named := _CONNECTION_IN_URL.match(first)):
            inherited, first = named[2], named[1] + first[named.end() :]
        super().__init__(first, *rest, protocol=protocol, **options)
        self._use(conn_id or inherited or None)

    def _use(self, conn_id: str | None) -> None:
        self.conn_id = conn_id
        if conn_id is not None:
            protocol, given = self.protocol or "file", self.storage_options
            self.__wrapped__._fs_cached = Lazy(lambda: _file_system(protocol, conn_id, given))

    def _from_upath(self, upath: Any, /) -> Self:  # type: ignore[override]
        if isinstance(upath, type(self)):
            return upath
        path = object.__new__(type(self))
        path.__wrapped__ = upath
        path._use(self.conn_id if upath.protocol == self.protocol else None)
        return path

    @classmethod
    def cwd(cls) -> Self:
        return cls(os.getcwd())

    @classmethod
    def home(cls) -> Self:
        return cls(os.path.expanduser("~"))

    @property
    def fs(self) -> Any:
        return unwrap(self.__wrapped__.fs)

    @property
    def bucket(self) -> str:
        return "" if self.protocol in _LOCAL else self.path.partition("/")[0]

    container = bucket

    @property
    def key(self) -> str:
        return self.path.removeprefix(self.bucket).lstrip("/")

    @property
    def namespace(self) -> str:
        return f"{self.protocol}://{self.bucket}" if self.bucket else self.protocol

    def __str__(self) -> str:
        if self.protocol and self.conn_id:
            return f"{self.protocol}://{self.conn_id}@{self.path}"
        return str(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return self.samestore(other) and str(self) == str(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.deserialize, (self.serialize(), self.__version__)

    def samestore(self, other: object) -> bool:
        return isinstance(other, ObjectStoragePath) and self._store() == other._store()

    def _store(self) -> tuple[str, str | None]:
        return self.protocol or "file", self.conn_id

    def size(self) -> int:
        return int(self.fs.size(self.path))

    def checksum(self) -> int:
        return int(self.fs.checksum(self.path))

    def ukey(self) -> str:
        return str(self.fs.ukey(self.path))

    def read_block(self, offset: int, length: int, delimiter: bytes | None = None) -> bytes:
        return bytes(self.fs.read_block(self.path, offset, length, delimiter))

    def sign(self, expiration: int = 100, **kwargs: Any) -> str:
        return str(self.fs.sign(self.path, expiration=expiration, **kwargs))

    def replace(self, target: Any) -> Self:
        return self.rename(target)

    def copy(self, dst: Any, recursive: bool = False, **kwargs: Any) -> None:  # type: ignore[override]
        """Within a store the store copies; between two, the bytes pass through this process."""
        target = ObjectStoragePath(dst)
        if self.samestore(target):
            self.fs.copy(self.path, target.path, recursive=recursive, **kwargs)
        elif self.protocol in _LOCAL:
            target.fs.put(self.path, target.path, recursive=recursive, **kwargs)
        elif target.protocol in _LOCAL:
            self.fs.get(self.path, target.path, recursive=recursive, **kwargs)
        elif self.is_dir():
            for path in self.fs.find(self.path):
                below = posixpath.relpath(path, self.path)
                (self / below)._stream_to(target / below)
        else:
            self._stream_to(target / self.name if target.is_dir() else target)

    def _stream_to(self, target: "ObjectStoragePath") -> None:
        target.fs.makedirs(target.parent.path, exist_ok=True)
        with self.open("rb") as source, target.open("wb") as sink:
            shutil.copyfileobj(source, sink)

    def move(self, path: Any, recursive: bool = False, **kwargs: Any) -> None:  # type: ignore[override]
        target = ObjectStoragePath(path)
        if self.samestore(target):
            self.fs.move(self.path, target.path, recursive=recursive, **kwargs)
        elif self.is_dir() and not recursive:
            raise IsADirectoryError(f"{self} is a folder. Pass recursive=True to move it.")
        else:
            self.copy(target, recursive, **kwargs)
            self.fs.rm(self.path, recursive=recursive)

    def copy_into(self, target_dir: Any, recursive: bool = False, **kwargs: Any) -> None:  # type: ignore[override]
        self.copy(self._inside(target_dir), recursive, **kwargs)

    def move_into(self, target_dir: Any, recursive: bool = False, **kwargs: Any) -> None:  # type: ignore[override]
        self.move(self._inside(target_dir), recursive, **kwargs)

    def _inside(self, target_dir: Any) -> "ObjectStoragePath":
        folder = ObjectStoragePath(target_dir)
        if not folder.is_dir():
            raise NotADirectoryError(f"{folder} is not a folder, so {self.name} cannot go in it.")
        return folder / self.name

    def serialize(self) -> dict[str, Any]:
        return {"path": str(self), "conn_id": self.conn_id, "kwargs": dict(self.storage_options)}

    @classmethod
    def deserialize(cls, data: dict[str, Any], version: int) -> Self:
        if version > cls.__version__:
            raise ValueError(f"This path was written in format {version}, by a newer release.")
        return cls(data["path"], conn_id=data.get("conn_id"), **data.get("kwargs", {}))
