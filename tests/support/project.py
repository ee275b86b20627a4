"""A project folder, and the real `headwater` command run on it."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import httpx
import sqlalchemy as sa

PASSWORD = "a test password"
HEADWATER = [sys.executable, "-m", "headwater"]
PATIENCE_SECONDS = 90


def wait_for(condition, what="the condition", timeout=PATIENCE_SECONDS, pause_seconds=0.02):
    """Poll until `condition()` is true, and give its value. `what` may be a function."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Timed out waiting for {what() if callable(what) else what}")
        time.sleep(pause_seconds)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def task_states(run):
    """Of one run in `run --json`: by task id, or by (task id, map index) if it is mapped."""
    return {
        task["task_id"] if task["map_index"] < 0 else (task["task_id"], task["map_index"]): task[
            "state"
        ]
        for task in run["tasks"]
    }


class Project:
    """Tasks find the folder `out` in the environment variable OUT, to leave evidence in."""

    def __init__(self, root, db_url=None, python=None):
        self.program = [str(python), *HEADWATER[1:]] if python else HEADWATER
        self.root = Path(root)
        self.dags, self.home, self.out = self.root / "dags", self.root / "home", self.root / "out"
        self.dags.mkdir(parents=True, exist_ok=True)
        self.out.mkdir(exist_ok=True)
        foreign = ("HEADWATER_", "AIRFLOW")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.env |= {"HEADWATER_HOME": str(self.home), "HEADWATER_ADMIN_PASSWORD": PASSWORD}
        self.env |= {"OUT": str(self.out), "COLUMNS": "200"}
        if db_url:
            self.env["HEADWATER_DB"] = db_url
        self._engine = sa.create_engine(
            db_url or f"sqlite:///{self.home}/headwater.db", poolclass=sa.NullPool
        )
        self._servers = []

    def write(self, name, text):
        """Write a file under the DAGs folder, dedented and in one step."""
        path = self.dags / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / "draft"
        draft.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        draft.replace(path)
        return path

    def cli(self, *arguments, code=0, input=None):
        """The finished process. `code=None` accepts any exit code."""
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            cwd=self.root,
            env=self.env,
            capture_output=True,
            text=True,
            input=input or "",
            timeout=PATIENCE_SECONDS + 60,
        )
        assert code in (None, done.returncode), (
            f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        )
        return done

    def json(self, *arguments, code=0):
        done = self.cli(*arguments, "--json", code=code)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def check(self, code=None):
        return self.json("check", self.dags, code=code)

    def run(self, dag_id, *flags, code=0):
        """The list of runs that `headwater run --json` prints."""
        return self.json("run", self.dags, dag_id, *flags, code=code)["runs"]

    def up(self, *flags, unpause=True, wait=True):
        server = Server(self, [*flags, *(["--unpause"] if unpause else [])])
        self._servers.append(server)
        if wait:
            server.wait_until_healthy()
        return server

    def sql(self, query, **parameters):
        """Rows as tuples."""
        with self._engine.begin() as connection:
            result = connection.execute(sa.text(query), parameters)
            return [tuple(row) for row in result] if result.returns_rows else []

    def run_states(self, dag_id):
        rows = self.sql("SELECT state FROM dag_run WHERE dag_id = :d ORDER BY id", d=dag_id)
        return [state for (state,) in rows]

    def wait_for_runs(self, dag_id, *states):
        """Until the DAG's runs, oldest first, are in exactly these states."""
        self.wait_for(
            lambda: self.run_states(dag_id) == list(states),
            lambda: f"{dag_id} to have runs {states}, not {self.run_states(dag_id)}",
        )

    def task_states(self, dag_id, task_id):
        """Of its instances in every run, oldest first."""
        query = "SELECT state FROM task_instance WHERE dag_id = :d AND task_id = :t ORDER BY id"
        return [state for (state,) in self.sql(query, d=dag_id, t=task_id)]

    def wait_for_task(self, dag_id, task_id, *states):
        self.wait_for(
            lambda: self.task_states(dag_id, task_id) == list(states),
            lambda: f"{dag_id}.{task_id} to be {states}, not {self.task_states(dag_id, task_id)}",
        )

    def wait_for(self, condition, what="the condition"):
        """As `wait_for`, with the latest `up`'s output in the failure."""

        def account():
            output = self._servers[-1].output()[-4000:] if self._servers else ""
            return f"{what() if callable(what) else what}\n{output}"

        return wait_for(condition, account)

    def close(self):
        for server in self._servers:
            server.stop()
        self._engine.dispose()


class Running:
    """A command that runs until it is stopped, in its own session, with its output in `log`."""

    def __init__(self, command, folder, env, log):
        self._command, self._folder, self._env, self._log = command, folder, env, log
        log.write_bytes(b"")
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self._command)),
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def output(self):
        return self._log.read_text(errors="replace")

    def wait_to_say(self, text, times=1):
        def has_said():
            is_running = self.process.poll() is None
            said = self.output().count(text) >= times
            assert said or is_running, self.output()
            return said

        wait_for(has_said, lambda: f"{text!r} in\n{self.output()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """At once, even if frozen: two signals, of two kinds so that they are not merged."""
        for number in (signal.SIGCONT, signal.SIGINT, signal.SIGTERM):
            self.process.send_signal(number)
        try:
            self.process.wait(30)
        finally:
            self.kill()


class Server(Running):
    """A running `headwater up`."""

    def __init__(self, project, flags):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE_SECONDS)
        command = [*project.program, "up", project.dags, "--port", port, *flags]
        super().__init__(command, project.root, project.env, project.root / f"up-{port}.log")

    def wait_until_healthy(self):
        def healthy():
            assert self.process.poll() is None, self.output()
            try:
                return self.http.get("/health").status_code == 200
            except httpx.TransportError:
                return False

        wait_for(healthy, lambda: f"/health\n{self.output()}")

    def post(self, uri, extra=None):
        """Post an event, and give the accepted event."""
        body = {"dataset_uri": uri, "extra": extra or {}}
        response = self.http.post("/api/v1/datasets/events", json=body, auth=("admin", PASSWORD))
        assert response.status_code == 200, response.text
        return response.json()

    def interrupt(self):
        """Ctrl-C, as a terminal sends it: to the whole foreground group."""
        os.killpg(self.process.pid, signal.SIGINT)

    def stop(self):
        self.http.close()
        super().stop()
