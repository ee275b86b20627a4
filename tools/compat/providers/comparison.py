"""The providers' part of `make compat`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.provider_env import environment_with
from tools.compat import sandbox

REQUIREMENTS = (
    "apache-airflow-providers-amazon[aiobotocore]==9.39.0",
    "apache-airflow-providers-cncf-kubernetes==12.0.0",
    "apache-airflow-providers-common-messaging==2.1.2",
    "apache-airflow-providers-docker==4.6.1",
    "apache-airflow-providers-google==22.8.0",
    "apache-airflow-providers-redis==4.7.1",
    "apache-airflow-providers-slack==9.11.1",
    "apache-airflow-providers-smtp==3.2.2",
    "apache-airflow-providers-snowflake==6.19.0",
    "astronomer-cosmos==1.15.1",
    "moto[server]",
)
ONLY_LOADED = (
    "airflow.providers.google",
    "airflow.providers.cncf.kubernetes",
    "airflow.providers.docker",
    "airflow.providers.snowflake",
    "cosmos",
)
LEAST_SHARE = 0.95

_HERE = Path(__file__).parent


def _offline(python: Path, script: str, arguments: list[str], scratch: Path) -> dict[str, str]:
    """From each thing that the script tried to its error, which is empty if it worked."""
    log = scratch / f"{script}.log"
    variables = {"AIRFLOW_HOME": str(scratch / "home"), "DO_NOT_TRACK": "1"}
    output = sandbox.run([python, "-P", _HERE / script, *arguments], scratch, variables, log)
    if not output:
        raise SystemExit(f"{script} gave no result. See {log}")
    return json.loads(output.splitlines()[-1])


def _compare_imports(python: Path, airflow: Path, scratch: Path) -> bool:
    packages = str(next(python.parent.parent.glob("lib/python*/site-packages")))
    real, ours = (
        _offline(interpreter, "imports.py", [side, packages, *ONLY_LOADED], scratch / side)
        for side, interpreter in (("airflow", airflow / "bin/python"), ("headwater", python))
    )
    enough = True
    for package in ONLY_LOADED:
        expected = [name for name, error in real.items() if name.startswith(package) and not error]
        failed = [name for name in expected if ours[name]]
        print(f"  {package}: {len(expected) - len(failed)} of {len(expected)} modules import")
        for name in failed:
            print(f"    FAILED {name}: {ours[name]}")
        enough &= bool(expected) and 1 - len(failed) / len(expected) >= LEAST_SHARE
    return enough


def _try_operators(python: Path, scratch: Path) -> bool:
    errors = _offline(python, "operators.py", [], scratch / "headwater")
    failed = {name: error for name, error in errors.items() if error}
    print(f"  {len(errors) - len(failed)} of {len(errors)} operators construct, render, serialise")
    for name, error in failed.items():
        print(f"    FAILED {name}: {error}")
    return not failed


def _run_services(python: Path) -> bool:
    sys.stdout.flush()
    command = [sys.executable, "-m", "pytest", "-q", str(_HERE / "test_services.py")]
    variables = os.environ | {"PROVIDERS_PYTHON": str(python)}
    return subprocess.run(command, env=variables).returncode == 0


def compare(airflow: Path, venv: Path | None, cache: Path, *, runs: bool) -> bool:
    """`airflow` is a virtual environment that holds Airflow 3."""
    print("Providers. Installing them takes some minutes the first time.", flush=True)
    python = venv.absolute() / "bin/python" if venv else environment_with(REQUIREMENTS, cache)
    scratch = cache / "providers"
    outcomes = [_compare_imports(python, airflow, scratch), _try_operators(python, scratch)]
    return all([*outcomes, not runs or _run_services(python)])
