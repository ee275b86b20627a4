"""`headwater scheduler` and `headwater server` as processes, each with a home of its own."""

import signal
import subprocess

import httpx

from tests.support.project import PASSWORD, PATIENCE_SECONDS, free_port, wait_for


class Part:
    def __init__(self, project, name, arguments, **env):
        self.folder = project.root / name
        self.folder.mkdir(exist_ok=True)
        self._log = self.folder / "output"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*project.program, *map(str, arguments)],
                cwd=self.folder,
                env=project.env | {"HEADWATER_HOME": str(self.folder / "home")} | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def output(self):
        return self._log.read_text(errors="replace")

    def wait_to_say(self, text, times=1):
        def has_said():
            is_alive = self.process.poll() is None
            said = self.output().count(text) >= times
            assert said or is_alive, self.output()
            return said

        wait_for(has_said, lambda: f"{text!r} in\n{self.output()}")

    def close(self):
        for number in (signal.SIGCONT, signal.SIGINT, signal.SIGTERM):
            self.process.send_signal(number)
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()


class Parts:
    """All that one test has started."""

    def __init__(self, project):
        self.project = project
        self._started = []
        self._clients = []

    def scheduler(self, name, **env):
        return self._start(name, ["scheduler", self.project.dags, "--unpause"], env)

    def server(self, name, **env):
        port = free_port()
        part = self._start(name, ["server", "--port", port], env)
        part.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            auth=("admin", PASSWORD),
            trust_env=False,
            timeout=PATIENCE_SECONDS,
        )
        self._clients.append(part.http)
        return part

    def _start(self, name, arguments, env):
        self._started.append(Part(self.project, name, arguments, **env))
        return self._started[-1]

    def close(self):
        for client in self._clients:
            client.close()
        for part in reversed(self._started):
            part.close()
