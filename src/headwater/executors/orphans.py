"""Naming a process so that it can be found after a restart, and ending what is found."""

import contextlib
import os
import signal

import psutil

from headwater.model.notices import ProcessId
from headwater.system.sessions import kill_session, session_members, signal_process

_CLOCK_SLACK_SECONDS = 2.0
"""Start times are worked out from the time of booting, which is known only to the second."""


def kill_orphan(process: ProcessId, airflow_home: str) -> None:
    if process.pid <= 1 or process.pid == os.getsid(0):
        return
    try:
        leader = psutil.Process(process.pid)
        if abs(leader.create_time() - process.started) > _CLOCK_SLACK_SECONDS:
            return
        if leader.status() != psutil.STATUS_ZOMBIE and os.getsid(process.pid) != process.pid:
            return
        descendants = leader.children(recursive=True)
    except (psutil.NoSuchProcess, ProcessLookupError):
        members = session_members(process.pid)
        if any(_came_from_task(pid, process, airflow_home) for pid in members):
            kill_session(process.pid)
        return
    except (psutil.AccessDenied, PermissionError):
        return
    signal_process(process.pid, signal.SIGKILL)
    kill_session(process.pid)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()


def _came_from_task(pid: int, task: ProcessId, airflow_home: str) -> bool:
    """With its leader gone, a session's number may by now be that of some daemon's session."""
    try:
        member = psutil.Process(pid)
        if member.create_time() < task.started - _CLOCK_SLACK_SECONDS:
            return False
        environment = member.environ()
    except (psutil.Error, OSError):
        return False
    return environment.get("AIRFLOW_HOME") == airflow_home or "AIRFLOW_CTX_DAG_ID" in environment
