"""Making an import that never returns say which line it had reached."""

import contextlib
import faulthandler
import os
import sys
import traceback
from collections.abc import Iterator
from typing import NoReturn


@contextlib.contextmanager
def last_words(pipe: int, timeout_seconds: float) -> Iterator[None]:
    """Write the stack to `pipe` if the process crashes, ends itself or runs out of time.

    The time limit is kept by a native thread, which needs neither signals nor the interpreter.
    """
    real_exit, real_kill = os._exit, os.kill
    watched = {os.getpid()}

    def exit_with_stack(status: int) -> NoReturn:
        if os.getpid() in watched:
            faulthandler.dump_traceback(pipe, all_threads=False)
        real_exit(status)

    def kill_with_stack(pid: int, number: int, /) -> None:
        if number and pid in watched and pid == os.getpid():
            faulthandler.dump_traceback(pipe, all_threads=False)
        real_kill(pid, number)

    os._exit, os.kill = exit_with_stack, kill_with_stack
    faulthandler.enable(pipe, all_threads=False)
    faulthandler.dump_traceback_later(timeout_seconds, exit=True, file=pipe)
    try:
        yield
    except Exception:
        os.write(pipe, traceback.format_exc().encode(errors="backslashreplace"))
        sys.exit(1)
    finally:
        # A fork of the import that runs on to here has no timer thread to wait for.
        if os.getpid() not in watched:
            real_exit(0)
        watched.clear()
        faulthandler.cancel_dump_traceback_later()
        faulthandler.disable()
        os._exit, os.kill = real_exit, real_kill
        with contextlib.suppress(OSError):
            os.close(pipe)
