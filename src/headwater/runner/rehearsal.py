"""Playing a made-up task, so that a real one does not pay for what is slow only at first.

The interpreter fills caches and rewrites bytecode during a function's first calls, so the zygote
plays it several times. A fork must copy each page that it writes to, if only to count a reference,
so one that is waiting for its job plays it once more.
"""

import contextlib
import faulthandler
import functools
import os
import socket
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from headwater.model.base import encode
from headwater.model.events import Event, StoredAsset
from headwater.model.framing import Reply, frame
from headwater.model.jobs import Job, RunTask
from headwater.model.runs import Run, TaskInstance
from headwater.model.settings import RunnerSettings
from headwater.model.states import RunState, RunType, TaskState
from headwater.runner import job_log, jobs
from headwater.runner.channel import SocketChannel
from headwater.runner.isolation import ProcessState
from headwater.runner.task_context import as_pendulum
from headwater.sdk import macros, serde, task_instance
from headwater.sdk.assets import Asset
from headwater.sdk.channel import connect
from headwater.sdk.dag import DAG
from headwater.sdk.operators.python import PythonOperator
from headwater.sdk.templating import environment, render_text

_NAME = "rehearsal"
_ROUNDS = 10
"""Python 3.11 specialises a function's bytecode at its eighth call."""


_operator_classes: list[dict[str, object]] = []
"""As they were before any user code. Empty if that has changed them."""


def rehearse() -> None:
    """The process is left as it was."""
    for native in (False, True):
        render_text("{{ [1] | first }}{% if 1 %}1{% endif %}", {}, environment(native=native))
    macros.ds_add("2000-01-01", 1)
    serde.loads(serde.dumps({"at": as_pendulum(datetime.now(UTC))}))
    with _off_the_record():
        job_log.capture_output()
        for number in range(_ROUNDS):
            _play(_made_up_job(dated=bool(number % 2)))
    _operator_classes[:] = _read_operator_classes()


def call_off_if_patched() -> None:
    """After an import. Code that it has patched into operators must see only real tasks."""
    if _operator_classes != _read_operator_classes():
        _operator_classes.clear()


def limber_up() -> None:
    if _operator_classes:
        with _off_the_record():
            _play(_made_up_job(dated=True))


def _read_operator_classes() -> list[dict[str, object]]:
    classes = (*PythonOperator.__mro__, DAG, task_instance.TaskInstance)
    return [{name: id(value) for name, value in vars(each).items()} for each in classes]


@functools.cache
def _made_up_dag() -> DAG:
    dag = DAG(_NAME, schedule=None)
    task = PythonOperator(
        task_id=_NAME,
        python_callable=lambda name, number, rows: rows,
        op_args=[_NAME, 1],
        op_kwargs={"rows": [_NAME]},
        show_return_value_in_logs=False,
        dag=dag,
    )
    task.outlets = [Asset(_NAME)]
    return dag


def _made_up_job(*, dated: bool) -> RunTask:
    now = datetime.now(UTC)
    run = Run(1, _NAME, _NAME, RunType.MANUAL, RunState.RUNNING, 1, now, now, start_date=now)
    instance = TaskInstance(1, 1, _NAME, state=TaskState.RUNNING, try_number=1, start_date=now)
    event = Event(1, StoredAsset(1, _NAME, _NAME), now, source_run=run)
    run = replace(run, logical_date=now if dated else None)
    return RunTask(run, instance, os.devnull, (event,))


def _play(job: RunTask) -> None:
    committed = replace(job.instance, state=TaskState.SUCCESS, end_date=job.run.start_date)
    near, far = socket.socketpair()
    with near, far:
        far.sendall(frame(job) + frame(Reply(1, msgspec.Raw(encode(committed)))))
        far.shutdown(socket.SHUT_WR)
        channel = SocketChannel(near, RunnerSettings("", ""))
        connect(channel)
        jobs.perform(channel.receive(Job), {_NAME: _made_up_dag()})


@contextlib.contextmanager
def _off_the_record() -> Iterator[None]:
    state, errors = ProcessState(), os.dup(2)
    try:
        yield
    finally:
        connect(None)
        faulthandler.disable()
        state.restore()
        os.dup2(errors, 2)
        os.close(errors)
