"""Scratch virtual environments that hold Airflow, outside the repository."""

import dataclasses
import os
from pathlib import Path

from bench.project import WorkloadError
from tools.compat import releases

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "headwater-bench")
DRIVERS = ("psycopg2-binary", "psycopg[binary]", "asyncpg")


def find_venv(release: releases.Release, named: Path | None, cache: Path) -> Path:
    """The one that was named, or else one in the cache, made at the first call."""
    if named is None:
        # Or Airflow's first start would pay for compiling it.
        os.environ["UV_COMPILE_BYTECODE"] = "1"
        wanted = dataclasses.replace(release, requirements=release.requirements + DRIVERS)
        return releases.install(wanted, cache.resolve())
    if not any(named.glob(f"lib/*/site-packages/apache_airflow*-{release.version}.dist-info")):
        raise WorkloadError(
            f"{named} does not hold Airflow {release.version}. Name a virtual environment that"
            f" does, or leave out --{release.flag} to have one made."
        )
    return named.absolute()
