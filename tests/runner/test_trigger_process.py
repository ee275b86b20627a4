"""A real trigger process, with the test in the scheduler's place."""

import socket
import subprocess
import sys
import time

import psutil
import pytest

from headwater.model.assets import TriggerCall
from headwater.model.base import decode, encode
from headwater.model.events import StoredAsset
from headwater.model.framing import HEADER, Reply, Request, frame
from headwater.model.jobs import CancelTrigger, StartTrigger, TriggerFired
from headwater.model.settings import RunnerSettings
from headwater.sdk import serde

MAIN = """
import socket, sys
from headwater import compat
from headwater.model.base import decode
from headwater.model.settings import RunnerSettings
from headwater.runner import project_imports, triggerer
from headwater.runner.channel import SocketChannel
from headwater.sdk.channel import connect

settings = decode(sys.argv[2], RunnerSettings)
compat.install()
project_imports.enable(settings)
channel = SocketChannel(socket.socket(fileno=int(sys.argv[1])), settings)
connect(channel)
triggerer.serve(channel)
"""

TRIGGERS = """
import asyncio, sys
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

class Scripted(BaseEventTrigger):
    def __init__(self, steps):
        self.steps = steps

    def serialize(self):
        return "waits.Scripted", {"steps": self.steps}

    async def run(self):
        for step in self.steps:
            if step == "sleep":
                await asyncio.sleep(3600)
            elif step == "raise":
                raise OSError("the queue is down")
            elif step == "exit":
                sys.exit(3)
            elif step == "cancel":
                raise asyncio.CancelledError
            elif step == "bare":
                yield 1
            elif step == "object":
                yield TriggerEvent(object())
            elif step == "say":
                print("said")
            else:
                yield TriggerEvent(step)

    async def on_kill(self):
        self.log.info("killed")

    async def cleanup(self):
        self.log.info("cleaned")
"""

ASSET = StoredAsset(1, "s3://shop/in", "in")


class Peer:
    def __init__(self, folder):
        self.folder = folder
        (folder / "waits.py").write_text(TRIGGERS)
        self.socket, far = socket.socketpair()
        self.socket.settimeout(60)
        settings = RunnerSettings(str(folder), str(folder), (str(folder),))
        command = [sys.executable, "-c", MAIN, str(far.fileno()), encode(settings)]
        self.process = subprocess.Popen(command, pass_fds=[far.fileno()])
        far.close()
        self.stream = self.socket.makefile("rb")

    def start(self, key, *steps, asset=None, classpath="waits.Scripted", file=None):
        call = TriggerCall(classpath, serde.dumps({"steps": list(steps)}), file)
        self.send(StartTrigger(key, call, str(self.folder / "logs" / key), asset=asset))

    def send(self, message):
        self.socket.sendall(frame(message))

    def request(self):
        (size,) = HEADER.unpack(self.stream.read(HEADER.size))
        return decode(self.stream.read(size), Request)

    def fired(self):
        request = self.request()
        self.send(Reply(request.id))
        return request.question

    def log(self, key, until):
        path, deadline = self.folder / "logs" / key, time.monotonic() + 30
        while not (path.exists() and until in path.read_text()):
            assert time.monotonic() < deadline, f"{until!r} was never logged"
            time.sleep(0.01)
        return path.read_text()

    def close(self):
        self.stream.close()
        self.socket.close()
        return self.process.wait(30)


@pytest.fixture
def peer(tmp_path):
    peer = Peer(tmp_path)
    yield peer
    assert peer.close() == 0


def test_a_failing_trigger_harms_only_itself(peer):
    expected = {
        "raise": "OSError: the queue is down",
        "exit": "SystemExit: 3",
        "cancel": "CancelledError",
        "bare": "must yield TriggerEvent objects, not int",
        "object": "The payload of its event cannot be stored",
        "say": "Scripted ended without yielding a TriggerEvent",
    }
    for step, error in expected.items():
        peer.start(step, step)
        assert error in peer.fired().error
    peer.start("lost", classpath="waits.Gone")
    assert "has no 'Gone'" in peer.fired().error
    peer.start("fine", "say", "first", "second")
    assert peer.fired() == TriggerFired("fine", payload='"first"')
    assert "said" in peer.log("fine", until="cleaned")
    assert 'waits.py", line' in peer.log("raise", until="cleaned")


def test_only_a_cancelled_trigger_is_killed_and_all_are_cleaned_up(peer):
    for key in ("cancelled", "left"):
        peer.start(key, "say", "sleep")
        peer.log(key, until="said")
    peer.send(CancelTrigger("cancelled"))
    assert "killed" in peer.log("cancelled", until="cleaned")
    peer.close()
    assert "killed" not in peer.log("left", until="cleaned")


def test_a_watcher_goes_on_only_once_its_event_is_answered_and_restarts_after_failing(peer):
    peer.start("watch", "a", "say", "b", "raise", asset=ASSET)
    held = peer.request()
    peer.start("other", "x")
    assert (held.question.payload, peer.fired().key) == ('"a"', "other")
    assert not (peer.folder / "logs" / "watch").exists()
    peer.send(Reply(held.id))
    assert [peer.fired() for _ in range(3)] == [
        TriggerFired("watch", payload='"b"'),
        TriggerFired("watch", error="OSError: the queue is down"),
        TriggerFired("watch", payload='"a"'),
    ]
    assert "restarts in 0.5 s" in peer.log("watch", until="the queue is down")
    peer.send(CancelTrigger("watch"))


@pytest.mark.parametrize("where", [{}, {"classpath": "Scripted", "file": "waits.py"}], ids=str)
def test_a_changed_class_is_used_by_later_triggers(peer, where):
    peer.start("before", "a", **where)
    assert peer.fired().payload == '"a"'
    changed = TRIGGERS.replace("TriggerEvent(step)", "TriggerEvent(step.upper())")
    (peer.folder / "waits.py").write_text(changed)
    peer.start("after", "a", **where)
    assert peer.fired().payload == '"A"'


def test_5000_waiting_triggers_take_little_memory_and_no_descriptors(peer):
    process = psutil.Process(peer.process.pid)
    peer.start("first", "a")
    peer.fired()
    peer.log("first", until="cleaned")
    memory, descriptors = process.memory_info().rss, process.num_fds()
    for number in range(5000):
        peer.start(f"idle{number}", "sleep")
    peer.start("last", "a")
    assert peer.fired().key == "last"
    assert process.memory_info().rss - memory < 50 * 1024 * 1024
    assert process.num_fds() <= descriptors + 1
