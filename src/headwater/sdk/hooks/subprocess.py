"""Running a command, with its output in the task's log."""

import codecs
import contextlib
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headwater.sdk.hooks.base import BaseHook

_EXIT_POLL_SECONDS = 0.1
_LINGER_SECONDS = 1.0
"""How long output is still read after the command's end, from what it left in the background."""
_STOP_GRACE_SECONDS = 2.0
_CHUNK_BYTES = 1024 * 1024
"""No less than a pipe can hold, so that one read empties it."""


class SubprocessResult(NamedTuple):
    exit_code: int
    output: str
    """The last line."""


@contextlib.contextmanager
def working_directory(cwd: str | None = None) -> Iterator[str]:
    """`cwd`, or else a temporary folder."""
    if cwd is not None:
        yield cwd
        return
    with tempfile.TemporaryDirectory(prefix="headwater-", ignore_cleanup_errors=True) as folder:
        yield folder


class SubprocessHook(BaseHook):
    """Runs one command at a time.

    The command leads a process group, so that it can be stopped with all that it started, but it
    stays in the task's session, where the executor finds it if the task itself is killed.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sub_process: subprocess.Popen[bytes] | None = None

    def run_command(
        self,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        output_encoding: str = "utf-8",
        cwd: str | None = None,
    ) -> SubprocessResult:
        decoder = codecs.getincrementaldecoder(output_encoding)("backslashreplace")
        # Not quoted as a shell would: that rewrites quotes in a secret, which then goes unmasked.
        self.log.info("Running: %s", " ".join(map(str, command)))
        with working_directory(cwd) as folder:
            process = self.sub_process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=env,
                process_group=0,
            )
            line = ""
            with process:
                try:
                    for line in _lines(self._chunks(process), decoder):
                        self.log.info("%s", line)
                    process.wait()
                except BaseException:
                    self._stop(process)
                    raise
        self.log.info("The command exited with code %s", process.returncode)
        return SubprocessResult(process.returncode, line)

    def send_sigterm(self) -> None:
        if self.sub_process is not None and self.sub_process.returncode is None:
            _signal_group(self.sub_process, signal.SIGTERM)

    def _chunks(self, process: subprocess.Popen[bytes]) -> Iterator[bytes]:
        assert process.stdout is not None
        give_up_at = None
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while True:
                is_last_read = give_up_at is not None and time.monotonic() > give_up_at
                if selector.select(_EXIT_POLL_SECONDS):
                    if not (chunk := os.read(process.stdout.fileno(), _CHUNK_BYTES)):
                        return
                    yield chunk
                if is_last_read:
                    break
                if give_up_at is None and process.poll() is not None:
                    give_up_at = time.monotonic() + _LINGER_SECONDS
        self.log.warning(
            "The command ended, but left a process in the background. The task does not wait for "
            "it; end the command with `wait` if it should."
        )

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        _signal_group(process, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_GRACE_SECONDS)
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[bytes], number: signal.Signals) -> None:
    # macOS answers EPERM for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def _lines(chunks: Iterator[bytes], decoder: codecs.IncrementalDecoder) -> Iterator[str]:
    unfinished: list[str] = []
    for chunk in chunks:
        *finished, rest = decoder.decode(chunk).split("\n")
        for end in finished:
            yield "".join([*unfinished, end]).rstrip()
            unfinished.clear()
        unfinished.append(rest)
    if last := "".join(unfinished) + decoder.decode(b"", final=True):
        yield last.rstrip()
