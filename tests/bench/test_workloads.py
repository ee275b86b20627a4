import subprocess
import sys
from pathlib import Path

from bench.results import merge

ROOT = Path(__file__).parents[2]


def test_workloads_run_at_their_smallest_and_save_their_figures(tmp_path):
    names, file = ["line", "events", "trigger_waits"], tmp_path / "results.json"
    command = [sys.executable, "-m", "bench", *names, "--on", "sqlite", "--scale", "0"]
    command += ["--repeat", "0", "--folder", tmp_path, "--json", file]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {each.workload for each in merge([file]).results} == set(names)
    assert "times the floor" in done.stdout
