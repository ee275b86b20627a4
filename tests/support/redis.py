"""A Redis server of the tests' own. It keeps nothing on disk, so a restart loses every message."""

import itertools
import shutil
import subprocess

import redis

from tests.support.project import free_port, wait_for

PROGRAM = shutil.which("redis-server")


class Redis:
    def __init__(self, password="broker-secret"):
        self.port, self.password = free_port(), password
        self._numbers = itertools.count()
        self.start()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(
            [PROGRAM, *options, "--databases", "256", "--requirepass", self.password],
            stdout=subprocess.DEVNULL,
        )
        wait_for(self._answers, "Redis to start")

    def _answers(self):
        assert self.process.poll() is None
        try:
            with redis.Redis(port=self.port, password=self.password, retry=None) as client:
                return client.ping()
        except redis.ConnectionError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_url(self):
        """That of an empty database."""
        return f"redis://:{self.password}@127.0.0.1:{self.port}/{next(self._numbers)}"
