"""What a worker keeps on its disk until a server has it: tokens, results and logs."""

import contextlib
import fcntl
import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import msgspec

from headwater.model.base import Record, decode, encode
from headwater.model.errors import HeadwaterError
from headwater.model.jobs import TaskReport
from headwater.model.notices import ProcessId


class Stake(Record, frozen=True):
    """Written before an attempt is claimed."""

    token: str
    title: str
    process: ProcessId


class Papers:
    """One attempt's files. A disk that is full costs only their safety from a restart."""

    def __init__(self, stem: Path) -> None:
        self._stake, self._report = stem.with_suffix(".stake"), stem.with_suffix(".report")
        self.log = stem.with_suffix(".log")

    def keep_stake(self, stake: Stake) -> None:
        with contextlib.suppress(OSError):
            self._stake.write_bytes(encode(stake))

    def keep_report(self, report: TaskReport) -> None:
        with contextlib.suppress(OSError):
            self._report.write_bytes(encode(report))

    def sync(self) -> None:
        """For a result that has to wait. One that a server takes at once is synced there."""
        for path in (self._stake, self._report, self._stake.parent):
            with contextlib.suppress(OSError):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def stake(self) -> Stake | None:
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            stake: Stake = decode(self._stake.read_bytes(), Stake)
            return stake
        return None

    def report(self) -> TaskReport | None:
        """None also if it was cut short."""
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            report: TaskReport = decode(self._report.read_bytes(), TaskReport)
            return report
        return None

    def discard(self) -> None:
        for path in (self._stake, self._report, self.log):
            with contextlib.suppress(OSError):
                path.unlink()


class Spool:
    """The first folder under the home that no running worker holds, and so that of one before."""

    def __init__(self, home: str) -> None:
        try:
            self._folder, self._lock = _take_folder(Path(home, "worker"))
            self.id = os.read(self._lock, 64).decode()
            if not self.id:
                self.id = secrets.token_hex(8)
                os.write(self._lock, self.id.encode())
        except OSError as error:
            raise HeadwaterError(
                f"The home {home} cannot be written: {error.strerror}. "
                "Choose another with --home or HEADWATER_HOME."
            ) from None

    def new_papers(self) -> Papers:
        return Papers(self._folder / secrets.token_hex(8))

    def left_over(self) -> Iterator[Papers]:
        stems = {path.with_suffix("") for path in self._folder.iterdir() if path.suffix}
        return map(Papers, sorted(stems))

    def close(self) -> None:
        os.close(self._lock)


def _take_folder(parent: Path) -> tuple[Path, int]:
    for number in itertools.count(1):
        folder = parent / str(number)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(folder / "id", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            break
    return folder, lock
