"""`headwater scheduler` and `headwater server` as processes, each with a home of its own."""

import httpx

from tests.support.project import PASSWORD, PATIENCE_SECONDS, Running, free_port


class Part(Running):
    def __init__(self, project, name, arguments, **env):
        self.folder = project.root / name
        self.folder.mkdir(exist_ok=True)
        env = project.env | {"HEADWATER_HOME": str(self.folder / "home")} | env
        super().__init__([*project.program, *arguments], self.folder, env, self.folder / "output")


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
            part.stop()
