"""The example: through the demo, and from each kind of install, outside the checkout."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import venv
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "shop"
NOT_SOURCE = shutil.ignore_patterns("__pycache__", "data")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir")


def call(*command, cwd, **variables):
    theirs = ("HEADWATER_", "AIRFLOW", "SHOP_DATA", "GIT_", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    env = {k: v for k, v in os.environ.items() if not k.startswith(theirs)} | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo_shows_hand_offs_and_results_and_leaves_nothing_behind(tmp_path):
    example = shutil.copytree(EXAMPLE, tmp_path / "shop", ignore=NOT_SOURCE)
    files = sorted(tmp_path.rglob("*"))
    output = call(sys.executable, example / "demo.py", cwd=tmp_path, TMPDIR=str(tmp_path))
    hand_offs = re.findall(r"hand-off +(\w+)\.", output)
    assert sorted(hand_offs) == ["event_stats", "finance_report", "morning_mail"]
    assert re.search(r"waits for shop://ads/costs", output)
    assert "Nothing is new for" in output
    total = re.search(r"total +\d+ orders +([\d,.]+)", output)[1]
    assert f"Revenue was {total}. Ads cost 612.50" in output
    assert re.search(r"[\d,]+ page views by \d+ visitors", output)
    assert output.endswith("headwater up shop/dags --unpause\n")
    assert sorted(tmp_path.rglob("*")) == files


def test_the_example_loads_with_no_findings(project):
    checked = project.json("check", EXAMPLE / "dags")
    assert (checked["errors"], checked["findings"]) == ([], [])


def test_the_statistics_are_for_the_producers_day(project):
    project.env["SHOP_DATA"] = str(project.out)
    project.cli("run", EXAMPLE / "dags", "fetch_events", "--logical-date", "2024-03-01")
    (stats,) = project.out.glob("stats/*")
    views = len(
        (project.out / "events" / stats.with_suffix(".jsonl").name).read_text().splitlines()
    )
    assert stats.name == "2024-03-01.txt"
    assert stats.read_text().startswith(f"{views:,} page views")


@pytest.fixture
def source(tmp_path):
    """A copy of what is built, with any changes that are not yet committed."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def install(requirement, folder):
    """Into a new environment. It borrows this one's dependencies, so nothing is fetched."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = (folder / "bin" / "python", "-m", "pip")
    call(*pip, "install", "--ignore-installed", "--no-compile", *OFFLINE, requirement, cwd=folder)
    installed = {path.name.partition("-")[0] for path in packages.iterdir()}
    assert installed == {"borrowed.pth", "headwater"}, "no top-level airflow, nor anything else"


def assert_runs_the_example(environment, folder):
    shutil.copytree(EXAMPLE, folder, ignore=NOT_SOURCE)
    where = "import headwater; print(headwater.__file__)"
    assert call(environment / "bin" / "python", "-c", where, cwd=folder).startswith(
        str(environment)
    )
    call(environment / "bin" / "headwater", "run", "dags", "shop", "-l", "2024-03-02", cwd=folder)
    with closing(sqlite3.connect(folder / "data" / "warehouse.db")) as database:
        query = "SELECT count(*), sum(quantity * price_cents) FROM orders"
        orders, cents = database.execute(query).fetchone()
    report = (folder / "data" / "reports" / "2024-03-01.txt").read_text()
    assert report.split()[-4:] == ["total", str(orders), "orders", f"{cents / 100:,.2f}"]


def test_a_wheel_runs_the_example(source, tmp_path):
    call(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert any(name.endswith("/LICENSE") for name in names)
    modules = {str(path.relative_to(source / "src")) for path in source.glob("src/**/*.*")}
    assert modules <= set(names)
    shutil.rmtree(source)
    install(wheel, tmp_path / "environment")
    assert_runs_the_example(tmp_path / "environment", tmp_path / "elsewhere")


def test_an_install_from_git_runs_the_example(source, tmp_path):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Everything"]):
        call(*git, *arguments, cwd=source)
    install(f"git+{source.as_uri()}", tmp_path / "environment")
    shutil.rmtree(source)
    assert_runs_the_example(tmp_path / "environment", tmp_path / "elsewhere")
