"""python -m tools.random_dags --airflow VENV/bin/python [--count 300] [--seed 1]"""

import argparse
import hashlib
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tools.random_dags import engines
from tools.random_dags.sources import dag_source

BATCH_SIZE = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.random_dags",
        description="Run random DAGs on Airflow and on Headwater, and compare their final states.",
    )
    parser.add_argument(
        "--airflow", type=Path, required=True, help="the Python of an Airflow 2.11 or 3.4 install"
    )
    parser.add_argument("--count", type=int, default=300, help="how many DAGs (default 300)")
    parser.add_argument("--seed", type=int, default=1, help="which DAGs (default 1)")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache" / "headwater" / "random-dags",
        help="where the files and Airflow's outcomes are kept",
    )
    parser.add_argument("--airflow-only", action="store_true", help="fill the cache and stop")
    return parser.parse_args()


def write_files(cache: Path, seed: int, count: int, major: int) -> dict[str, Path]:
    """Each file is named by its content, so a changed generator never meets a stale outcome."""
    cache.mkdir(parents=True, exist_ok=True)
    files = {}
    for dag_id in (f"random_{seed}_{number:04}" for number in range(count)):
        source = dag_source(dag_id, major)
        files[dag_id] = cache / f"{dag_id}_{hashlib.sha256(source.encode()).hexdigest()[:12]}.py"
        files[dag_id].write_text(source)
    return files


def on_headwater(files: dict[str, Path]) -> Iterator[tuple[str, engines.Outcome]]:
    dag_ids = list(files)
    for start in range(0, len(dag_ids), BATCH_SIZE):
        batch = dag_ids[start : start + BATCH_SIZE]
        yield from engines.run_on_headwater({d: files[d].read_text() for d in batch}).items()


def compare(files: dict[str, Path], version: str) -> bool:
    same = 0
    states: Counter[str] = Counter()
    for dag_id, ours in on_headwater(files):
        theirs = engines.airflow_outcome(files[dag_id])
        states.update(theirs.tasks.values())
        if found := engines.differences(theirs, ours):
            print(files[dag_id], *found, sep="\n  ", flush=True)
        else:
            same += 1
    spread = ", ".join(f"{count} {state}" for state, count in states.most_common())
    print(f"{same} of {len(files)} DAGs end in the same states as on Airflow {version}.")
    print(f"They have {states.total()} task instances there: {spread}.")
    return same == len(files)


def main() -> int:
    arguments = parse_arguments()
    version = engines.airflow_version(arguments.airflow)
    cache = arguments.cache.resolve() / version
    files = write_files(cache, arguments.seed, arguments.count, int(version.partition(".")[0]))
    engines.run_on_airflow(arguments.airflow, list(files.values()), cache)
    return 0 if arguments.airflow_only or compare(files, version) else 1


if __name__ == "__main__":
    sys.exit(main())
