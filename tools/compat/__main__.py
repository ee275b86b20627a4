"""Usage: python -m tools.compat [--airflow2 VENV] [--airflow3 VENV] [--only PART] [DAG_ID ...]"""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.compat import releases, sandbox
from tools.compat.differences import in_states, in_structure
from tools.compat.exceptions import LEFT_OUT, MUST_SUCCEED, PASSED_OVER, STRUCTURE_ONLY
from tools.compat.providers import comparison
from tools.compat.sides import Airflow, Headwater


def _arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "headwater-compat")
    parser = argparse.ArgumentParser(prog="python -m tools.compat")
    parser.add_argument("dag_ids", nargs="*", metavar="DAG_ID", help="compare only these")
    parser.add_argument("--cache", type=Path, default=cache, help=f"default: {cache}")
    parts = [*(each.version for each in releases.RELEASES), "providers"]
    parser.add_argument("--only", choices=parts)
    about = "a virtual environment that already holds Headwater and the providers"
    parser.add_argument("--providers", type=Path, metavar="VENV", help=about)
    parser.add_argument("--no-runs", action="store_true", help="compare only tasks and edges")
    parser.add_argument("--jobs", type=int, default=4, help="Headwater runs at once")
    for release in releases.RELEASES:
        about = f"a virtual environment that already holds Airflow {release.version}"
        parser.add_argument(f"--{release.flag}", type=Path, metavar="VENV", help=about)
    return parser.parse_args()


def _compare_structure(
    airflow: Airflow, headwater: Headwater, dag_ids: list[str]
) -> dict[str, str]:
    real, (ours, errors) = airflow.load(), headwater.load()
    found = {each: in_structure(real[each], ours.get(each), errors) for each in dag_ids}
    return {dag_id: text for dag_id, text in found.items() if text}


def _compare_states(
    airflow: Airflow, headwater: Headwater, dag_ids: list[str], jobs: int
) -> dict[str, str]:
    known = airflow.load()
    real = airflow.run([each for each in dag_ids if each not in MUST_SUCCEED])
    for dag_id in MUST_SUCCEED.keys() & dag_ids:
        real[dag_id] = Counter((task, -1, "success") for task in known[dag_id].edges)
    with ThreadPoolExecutor(jobs) as pool:
        ours = pool.map(lambda each: headwater.run(each, known, airflow.logical_date), dag_ids)
        found = {each: in_states(real.get(each), next(ours)) for each in dag_ids}
    return {dag_id: text for dag_id, text in found.items() if text}


def _report(what: str, dag_ids: list[str], differences: dict[str, str]) -> bool:
    print(f"  {len(dag_ids) - len(differences)} of {len(dag_ids)} have the same {what}", flush=True)
    for dag_id, text in differences.items():
        print(f"    DIFFERENT {dag_id}: {text}")
    return not differences


def _compare(release: releases.Release, options: argparse.Namespace) -> bool:
    cache = options.cache.resolve()
    project = cache / release.version
    venv = (getattr(options, release.flag) or releases.install(release, cache)).absolute()
    releases.copy_examples(venv, project)
    airflow = Airflow(venv, project)
    headwater = Headwater(project, releases.install_libraries(cache))
    loaded = [each for each in airflow.load() if each in options.dag_ids or not options.dag_ids]
    print(f"Airflow {release.version} loads {len(loaded)} example DAGs. Logs: {project}/logs")
    labels = {"left out": LEFT_OUT, "not run": STRUCTURE_ONLY, "run only here": MUST_SUCCEED}
    for label, reasons in labels.items():
        for dag_id in filter(reasons.__contains__, loaded):
            print(f"  {label}: {dag_id} ({reasons[dag_id]})")
    kept = [each for each in loaded if each not in LEFT_OUT]
    same = _report("tasks and edges", kept, _compare_structure(airflow, headwater, kept))
    if not options.no_runs:
        for task_id, reason in PASSED_OVER.items():
            print(f"  marked successful on both sides: {task_id} ({reason})")
        run = [each for each in kept if each not in STRUCTURE_ONLY]
        differences = _compare_states(airflow, headwater, run, options.jobs)
        same &= _report("final task states", run, differences)
    return same


def main() -> int:
    options = _arguments()
    if not sandbox.offline_prefix():
        print("`unshare -n` is not available, so the examples can reach the network.")
    chosen = [each for each in releases.RELEASES if options.only in (None, each.version)]
    outcomes = [_compare(release, options) for release in chosen]
    if options.only in (None, "providers") and not options.dag_ids:
        cache = options.cache.resolve()
        airflow = (options.airflow3 or releases.install(releases.RELEASES[-1], cache)).absolute()
        runs = not options.no_runs
        outcomes.append(comparison.compare(airflow, options.providers, cache, runs=runs))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
