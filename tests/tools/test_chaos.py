"""`make chaos` and `make soak`, at sizes that fit the test suite."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.postgres import find_programs

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.skipif(sys.platform != "linux", reason="the trials need Linux"),
]


def breaches_and_output(tool, flags):
    done = subprocess.run(
        [sys.executable, "-m", tool, *flags.split()],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    output = done.stdout + done.stderr
    counts = {name: int(n) for n, name in re.findall(r"^  (\d+) ([a-z ]+)$", output, re.MULTILINE)}
    assert {"lost", "consumed twice", "stuck", "orphan processes"} <= counts.keys(), output
    breaches = {name for name, count in counts.items() if count}
    assert done.returncode == bool(breaches), output
    return breaches, output


@pytest.mark.parametrize(("mode", "kinds"), [("sqlite", 14), ("celery", 25)])
def test_no_promise_breaks_under_one_fault_of_each_kind(mode, kinds):
    if mode == "celery" and not (find_programs() and shutil.which("redis-server")):
        pytest.skip("PostgreSQL or Redis is not installed")
    flags = f"--on {mode} --events 100 --faults {kinds} --pace 0.2 --longest 0.6 --seed 1"
    breaches, output = breaches_and_output("tools.chaos", flags)
    assert not breaches, output
    assert int(re.search(r"events acknowledged +(\d+)", output)[1]) >= 100
    assert re.search(r"kill -9 task +[12]\n", output)


def test_the_soak_watches_every_kind_of_process():
    """Caches are still filling after so few tasks, but a descriptor lost for each would show."""
    breaches, output = breaches_and_output("tools.soak", "--tasks 100 --rounds 4")
    assert breaches <= {"that grew"}, output
    counts = re.findall(r"descriptors +([\d.]+) -> ([\d.]+)", output)
    assert counts and all(float(late) - float(early) < 25 for early, late in counts), output
    for whose in ("WAL", "scheduler-local", "server of", "zygote of", "warm parent of"):
        assert f"\n  {whose}" in output
