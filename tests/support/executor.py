"""Plays the scheduler's part towards a real `LocalExecutor`."""

import itertools
import textwrap
import time
from datetime import UTC, datetime

import psutil

from headwater.executors.local import LocalExecutor
from headwater.executors.protocol import Code
from headwater.model.jobs import RunTask, TaskReport
from headwater.model.notices import Asked, Exited, Forked, Loaded, NotForked
from headwater.model.queries import GetDialects, GetVariable, ListVariableKeys, answer_type
from headwater.model.runs import Run, TaskInstance
from headwater.model.settings import RunnerSettings, Settings
from headwater.model.states import RunState, RunType, TaskState
from headwater.sdk import serde

MOMENT = datetime(2024, 3, 1, tzinfo=UTC)
PATIENCE_SECONDS = 60


def settings_for(root, **changes):
    folders = tuple(str(root / name) for name in ("dags", "plugins", "include", "."))
    runner = RunnerSettings(str(root / "dags"), str(root), import_paths=folders)
    return Settings(home=str(root / "home"), db_url="", runner=runner, **changes)


def dag_file(dag_id, top="", **tasks):
    """The text of a file with `top` from line 3 on, and a task for each function body."""
    text = "import os, signal, subprocess, sys, time\n"
    text += "from airflow.sdk import DAG, Variable, task\n"
    text += textwrap.dedent(top).strip("\n") + f"\nwith DAG({dag_id!r}):\n    pass\n"
    for task_id, body in tasks.items():
        lines = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
        text += f"    @task(task_id={task_id!r})\n    def work():\n{lines}\n    work()\n"
    return text


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


class Driver:
    def __init__(self, root):
        self.root = root
        self.executor = None
        self.notices = []
        self.loads = {}
        self.variables = {}
        self.dialects = {}
        self._tickets = itertools.count(1)
        (root / "dags").mkdir(exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.executor is not None:
            self.executor.close()

    def write(self, name, content):
        """`name` is relative to the DAGs folder."""
        path = self.root / "dags" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *, watch=False, only=None, settle=True, **settings):
        self.executor = LocalExecutor(settings_for(self.root, **settings), watch=watch, only=only)
        if settle:
            self.until(lambda: self.executor.is_settled(float("inf")))
        return self

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up after {self.notices[-5:]}"
            self.listen(0.02)
        return result

    def listen(self, timeout_seconds):
        for notice in self.executor.wait(timeout_seconds):
            self._take(notice)

    def told(self, kind, ticket=None):
        found = [each for each in self.notices if isinstance(each, kind)]
        return [each for each in found if ticket is None or each.ticket == ticket]

    def dag_ids(self, file):
        return [dag.dag_id for dag in self.loads[file].dags] if file in self.loads else None

    def request(self, file, source=None):
        ticket = next(self._tickets)
        self.executor.fork(ticket, Code(file, source))
        return ticket

    def answer(self, ticket):
        return self.until(lambda: self.told(Forked | NotForked, ticket))[0]

    def fork(self, file, source=None):
        forked = self.answer(self.request(file, source))
        assert isinstance(forked, Forked), forked
        return forked

    def job(self, ticket, dag_id, task_id, **run_fields):
        run = Run(
            1, dag_id, "manual", RunType.MANUAL, RunState.RUNNING, 1, MOMENT, MOMENT, **run_fields
        )
        instance = TaskInstance(
            ticket, 1, task_id, state=TaskState.RUNNING, try_number=1, start_date=MOMENT
        )
        return RunTask(run, instance, str(self.root / "home" / f"{ticket}.log"))

    def begin(self, file, dag_id, task_id, source=None):
        forked = self.fork(file, source)
        self.executor.send(forked.ticket, self.job(forked.ticket, dag_id, task_id))
        return forked

    def exit_of(self, ticket):
        return self.until(lambda: self.told(Exited, ticket))[0].how

    def result_of(self, ticket):
        how = self.exit_of(ticket)
        asked = [each.question for each in self.told(Asked, ticket)]
        reports = [each for each in asked if isinstance(each, TaskReport)]
        log = self.root / "home" / f"{ticket}.log"
        assert [report.outcome for report in reports] == ["success"], (how, log.read_text())
        return serde.loads(reports[0].xcoms.get("return_value", "null"))

    def run(self, file, dag_id, task_id, source=None):
        return self.result_of(self.begin(file, dag_id, task_id, source).ticket)

    def signal_from(self, ticket):
        """Wait for a task to ask for a Variable named `pids ...`, and return those numbers."""

        def named():
            asked = [each.question for each in self.told(Asked, ticket)]
            keys = [each.key for each in asked if isinstance(each, GetVariable)]
            return [key for key in keys if key.startswith("pids")]

        return [int(word) for word in self.until(named)[0].split()[1:]]

    def _take(self, notice):
        self.notices.append(notice)
        if isinstance(notice, Loaded):
            self.loads[notice.load.file] = notice.load
        elif isinstance(notice, Asked):
            notice.reply(self._reply_to(notice.question))

    def _reply_to(self, question):
        match question:
            case GetDialects():
                return self.dialects
            case GetVariable():
                return self.variables.get(question.key)
            case ListVariableKeys():
                return [key for key in self.variables if key.startswith(question.prefix)]
        return [] if getattr(answer_type(type(question)), "__origin__", None) is list else None
