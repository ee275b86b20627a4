"""A real `headwater worker`, with a home of its own and no way to the store."""

import signal
import subprocess

from tests.support.project import wait_for


class Worker:
    def __init__(self, project, name, server_urls, *flags, dags=None):
        self.home = project.root / f"home-{name}"
        self._log = project.root / f"worker-{name}.log"
        self._root = project.root
        self._command = [*project.program, "worker", str(dags or project.dags), "--name", name]
        self._command += flags
        secret = ("HEADWATER_DB", "HEADWATER_ADMIN_PASSWORD", "HEADWATER_SECRET_KEY")
        self._env = {k: v for k, v in project.env.items() if k not in secret}
        self._env |= {"HEADWATER_HOME": str(self.home), "WORKER": name}
        self._env["HEADWATER_SERVER_URL"] = ",".join(server_urls)
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._root,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def output(self):
        return self._log.read_text(errors="replace")

    def wait_to_say(self, words):
        wait_for(lambda: words in self.output(), lambda: f"{words!r} in\n{self.output()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """At once: two signals, of two kinds so that they are not merged."""
        if self.process.poll() is None:
            for number in (signal.SIGCONT, signal.SIGINT, signal.SIGTERM):
                self.process.send_signal(number)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.kill()
                raise
