"""Starting the root of the process tree, and starting it again if it dies."""

import os
import socket
import subprocess
import sys

from headwater.executors.process import Process
from headwater.executors.reactor import Reactor
from headwater.model.settings import Settings
from headwater.system.sessions import describe_exit

_CREDENTIALS = frozenset(
    {
        "HEADWATER_DB",
        "HEADWATER_ADMIN_PASSWORD",
        "HEADWATER_SECRET_KEY",
        "HEADWATER_ALERTS",
        "HEADWATER_BROKER_URL",
        "HEADWATER_OPENLINEAGE_API_KEY",
    }
)
_EXIT_PATIENCE_SECONDS = 5.0


class Zygote:
    _process: Process

    def __init__(self, reactor: Reactor, settings: Settings) -> None:
        self._reactor = reactor
        self._environment = {
            name: value for name, value in os.environ.items() if name not in _CREDENTIALS
        } | {"AIRFLOW_HOME": settings.runner.project_folder}
        method = settings.start_method
        self._spawn = method == "spawn" or (method == "auto" and sys.platform != "linux")
        self._start()

    def fork(self, role: str) -> Process:
        """Raises OSError if the system has no room for another process or socket."""
        if self._process.ended:
            self._start()
        self._used = True
        return self._process.fork(role, spawn=self._spawn)

    def close(self) -> None:
        """The zygote answers the end of its socket by ending every process below it."""
        self._process.hang_up()
        if not self._used:
            self._popen.kill()
        try:
            self._popen.wait(_EXIT_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._popen.kill()
            self._popen.wait()
        self._process.finish("was closed")

    def _start(self) -> None:
        near, far = socket.socketpair()
        with far:
            # Its own session keeps Ctrl-C from the whole tree; -P keeps the working folder off
            # sys.path.
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "headwater.runner", "zygote", str(far.fileno())],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[far.fileno()],
                start_new_session=True,
            )
        self._used = False
        self._process = Process(self._reactor, near, "zygote")
        self._process.on_hung_up = self._died
        self._process.start(self._popen.pid)

    def _died(self) -> None:
        self._popen.kill()
        self._process.finish(describe_exit(self._popen.wait()))
