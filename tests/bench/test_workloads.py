import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.figures import timing

ROOT = Path(__file__).parents[2]


def test_a_timing_gives_the_median_and_the_nearest_rank_p99():
    seconds = [number / 1000 for number in range(200, 0, -1)]
    figure = timing("gap", seconds)
    assert (figure.value, figure.p99, figure.samples) == pytest.approx((100.5, 198, 200))


@pytest.mark.parametrize(
    ("workload", "figure"),
    [
        ("line", r"next one's start +[\d,.]+ ms .* n=2"),
        ("first_task", r"first task +[\d,.]+ s .* n=1"),
        ("time_waits", r"with 100 waits +[\d.]+ MB"),
        ("trigger_waits", r"with 100 waits +[\d.]+ MB"),
        ("cross_dag_waits", r"with 100 waits +[\d.]+ MB"),
    ],
)
def test_a_workload_runs_at_its_smallest(tmp_path, workload, figure):
    command = [sys.executable, "-m", "bench", workload, "--on", "sqlite", "--folder", tmp_path]
    command += ["--scale", "0", "--repeat", "0"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "one synced commit and one fork" in done.stdout
    assert re.search(figure, done.stdout)
