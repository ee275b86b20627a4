"""`make soak`: many tasks with no faults. Exits with 1 if anything grew, or a promise broke."""

import argparse
import csv
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tools.chaos import sandbox, trial
from tools.chaos.installation import Installation
from tools.chaos.modes import MODES
from tools.chaos.report import print_breaches, print_figures
from tools.chaos.workload import Event, draw_events
from tools.soak.gauges import Sample, take_sample, trends

_BURST = 200
"""Events sent before the runs must have caught up."""
_READS = (
    "/api/v2/dags/each/dagRuns?order_by=-id&limit=20",
    "/api/headwater/dags/both/why",
    "/api/headwater/events?after=now",
)


def main() -> int:
    options = _parse()
    sandbox.enter()
    folder = Path(tempfile.mkdtemp(prefix=f"soak-{options.on}-", dir=options.folder)).resolve()
    print(f"{MODES[options.on].title}: {options.tasks:,} tasks, in {folder}", flush=True)
    began = time.monotonic()
    with MODES[options.on](folder, slowness=0, disk_mb=None) as site:
        site.start()
        samples = list(_rounds(site, options.tasks, options.rounds))
        breaches = trial.audit(site, trial.settle(site))
        print_figures({"tasks": _tasks_done(site), "seconds": round(time.monotonic() - began)})
    _write(samples, folder / "samples.csv")
    found = list(trends(samples))
    shown = {f"{t.whose}, {t.unit}": f"{t.early:.1f} -> {t.late:.1f}" for t in found}
    print_figures(shown)
    breaches["that grew"] = [f"{t.whose}, {t.unit}" for t in found if not t.is_flat]
    if not (options.keep or any(breaches.values())):
        shutil.rmtree(folder)
    return 0 if print_breaches(breaches) else 1


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.soak", description=__doc__)
    add = parser.add_argument
    add("--on", choices=MODES, default="sqlite")
    add("--tasks", type=int, default=100_000)
    add("--rounds", type=int, default=40, help="how many samples to take")
    add("--folder", type=Path, help="where to work; default: the temporary folder")
    add("--keep", action="store_true", help="keep the samples and logs even if all is well")
    options = parser.parse_args()
    if not 4 <= options.rounds <= options.tasks:
        parser.error("Give at least 4 rounds, and at least as many tasks as rounds.")
    return options


def _rounds(site: Installation, tasks: int, rounds: int) -> Iterator[Sample]:
    """Each is sampled once its runs have ended, so that work in flight is not taken for growth."""
    dice, sent = random.Random(0), 0
    for number in range(1, rounds + 1):
        while (missing := tasks * number // rounds - _tasks_done(site)) > 0:
            events = draw_events(min(missing, _BURST), dice, first=sent)
            sent += len(events)
            _work_off(site, events)
        yield take_sample(site)
        print(f"Round {number} of {rounds}: {_tasks_done(site):,} tasks", flush=True)


def _work_off(site: Installation, events: list[Event]) -> None:
    """With readers meanwhile, since those are what can keep a WAL from being reused."""
    for event in events:
        site.client.send(event)
    for path in _READS:
        site.wait_for(lambda path=path: site.client.get(path), path)
    site.wait_for(lambda: not site.client.unanswered and trial.is_quiet(site), "the runs to end")


def _tasks_done(site: Installation) -> int:
    return sum(line.done for line in site.testimony.read())


def _write(samples: list[Sample], path: Path) -> None:
    gauges = sorted({gauge for sample in samples for gauge in sample})
    with path.open("w", newline="") as file:
        rows = [[round(sample.get(gauge, 0), 2) for gauge in gauges] for sample in samples]
        csv.writer(file).writerows([[" ".join(gauge) for gauge in gauges], *rows])


if __name__ == "__main__":
    sys.exit(main())
