"""A real `headwater worker`, with a home of its own and no way to the store."""

from tests.support.project import Running


class Worker(Running):
    def __init__(self, project, name, server_urls, *flags, dags=None):
        self.home = project.root / f"home-{name}"
        command = [*project.program, "worker", dags or project.dags, "--name", name, *flags]
        secret = ("HEADWATER_DB", "HEADWATER_ADMIN_PASSWORD", "HEADWATER_SECRET_KEY")
        env = {k: v for k, v in project.env.items() if k not in secret}
        env |= {"HEADWATER_HOME": str(self.home), "WORKER": name}
        env["HEADWATER_SERVER_URL"] = ",".join(server_urls)
        super().__init__(command, project.root, env, project.root / f"worker-{name}.log")
