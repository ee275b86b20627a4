import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from headwater.executors.warden import Warden
from headwater.system import memory
from headwater.system.sessions import kill_session
from tests.support.executor import eventually, settings_for

KILLED = "was killed by SIGKILL"


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/memory.max": "5000000\n", "a/b/memory.max": "max\n"}),
        ("0::/not/mounted/here", {"memory.max": "5000000\n"}),
        ("4:memory:/a\n1:cpu:/", {"memory/a/memory.limit_in_bytes": "5000000\n"}),
    ],
)
def test_a_container_or_a_service_has_only_its_own_memory(tmp_path, groups, files):
    assert memory.machine_bytes(tmp_path) > 5_000_000
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.machine_bytes(tmp_path) == 5_000_000


@pytest.fixture
def sleeper():
    holds = "x=$(head -c 3000000 /dev/zero | tr '\\0' x); sleep 120; :"
    with subprocess.Popen(holds, shell=True, start_new_session=True) as process:
        yield process
        kill_session(process.pid)


def test_by_default_a_job_may_have_most_of_the_machines_memory(tmp_path, monkeypatch, sleeper):
    monkeypatch.setattr(memory, "machine_bytes", lambda: 2.5 * 1024 * 1024)
    with closing(Warden(settings_for(tmp_path))) as warden:
        warden.watch(sleeper.pid, None)
        assert sleeper.wait() == -9
        assert "more than 2 MB of memory" in warden.release(sleeper.pid, KILLED)


@pytest.mark.parametrize("ran_out", [False, True])
def test_with_no_limits_only_the_system_kills_and_is_named(tmp_path, monkeypatch, sleeper, ran_out):
    monkeypatch.setattr(memory, "oom_kills", lambda: 7)
    (log := tmp_path / "log").write_text("text")
    unlimited = {"max_task_memory_mb": 0, "max_task_log_mb": 0, "max_task_processes": 0}
    with closing(Warden(settings_for(tmp_path, **unlimited))) as warden:
        warden.watch(sleeper.pid, str(log))
        eventually(lambda: Path(f"/proc/{sleeper.pid}/oom_score_adj").read_text() == "1000\n")
    monkeypatch.setattr(memory, "oom_kills", lambda: 7 + ran_out)
    assert sleeper.poll() is None
    assert ("ran out of memory" in warden.release(sleeper.pid, KILLED)) == ran_out
