"""The releases of Airflow to compare with: installing them, and copying out their examples."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Release:
    version: str
    flag: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    """Requirements of those packages to leave out."""


RELEASES = (
    Release("2.11.2", "airflow2", ("apache-airflow==2.11.2",)),
    Release(
        "3.4.0",
        "airflow3",
        ("apache-airflow-core==3.4.0", "apache-airflow-providers-standard==1.22.1"),
        # Providers ask for the umbrella package, which holds no code and may lag behind core.
        ('apache-airflow; sys_platform == "never"',),
    ),
)
LIBRARIES = ("pandas", "virtualenv", "requests", "httpx", "httpx2")
"""Some examples import these, or test for them. Both sides get them."""


def _uv(cache: Path) -> str:
    if found := shutil.which("uv"):
        return found
    folder = cache / "uv"
    if not (folder / "bin/uv").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "uv"], check=True)
    return str(folder / "bin/uv")


def install(release: Release, cache: Path) -> Path:
    """A virtual environment that holds the release, made once."""
    folder = cache / release.version / "venv"
    if not (done := folder / "installed").exists():
        print(f"Installing Airflow {release.version} in {folder}", flush=True)
        uv = _uv(cache)
        subprocess.run([uv, "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
        (overrides := folder / "overrides.txt").write_text("\n".join(release.constraints))
        command = [uv, "pip", "install", "-q", "-p", str(folder), "--override", str(overrides)]
        subprocess.run([*command, *release.requirements, *LIBRARIES], check=True)
        done.touch()
    return folder


def install_libraries(cache: Path) -> Path:
    """A folder for Headwater's `PYTHONPATH`, so that its own environment stays as it is."""
    folder = cache / f"libraries-{sys.implementation.cache_tag}"
    if not (done := folder / "installed").exists():
        command = [
            _uv(cache),
            "pip",
            "install",
            "-q",
            "-p",
            sys.executable,
            "--target",
            str(folder),
        ]
        subprocess.run([*command, *LIBRARIES], check=True)
        done.touch()
    return folder


def copy_examples(venv: Path, project: Path) -> None:
    """Lay them out as a project: `dags/`, and `library/` for their imports of each other."""
    package = next(venv.glob("lib/python*/site-packages/airflow"))
    sources = {
        "dags/core": package / "example_dags",
        "dags/standard": package / "providers/standard/example_dags",
        "library/airflow/example_dags": package / "example_dags",
    }
    for name, source in sources.items():
        shutil.rmtree(project / name, ignore_errors=True)
        if source.is_dir():
            shutil.copytree(source, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    # Plugins are not DAG files.
    shutil.rmtree(project / "dags/core/plugins")
