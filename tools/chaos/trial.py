"""One trial: post events while faults strike, let things settle, and count."""

import contextlib
import json
import random
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import psutil

from tests.support.project import wait_for
from tools.chaos import faults, tally
from tools.chaos.installation import Installation
from tools.chaos.workload import CLOSING_PAIR, Event, draw_events

_FAULTS_AT_ONCE = 3
_VICTIM_SECONDS = 90
_CATCH_UP_SECONDS = 20
_STUCK_SECONDS = 90
"""With no task beginning or ending for this long, whatever is left counts as stuck."""
_ORPHAN_SECONDS = 30
_UNFINISHED = "/api/v2/dags/~/dagRuns?state=queued&state=running"
_FAILED = "/api/v2/dags/~/dagRuns?state=failed"


@dataclass(frozen=True)
class Size:
    events: int
    faults: int
    pace_seconds: float
    longest_seconds: float


@dataclass(frozen=True)
class Outcome:
    struck: Counter[str]
    figures: dict[str, object]
    breaches: dict[str, list[str]]


def run_trial(site: Installation, actions: dict, size: Size, seed: int) -> Outcome:
    dice = random.Random(seed)
    events = draw_events(size.events, dice)
    planned = list(faults.plan(sorted(actions), size.faults, size.longest_seconds, dice))
    struck = _storm(site, actions, events, planned, size.pace_seconds)
    calm_at = time.monotonic()
    stuck = settle(site)
    settled_seconds = time.monotonic() - calm_at
    lines = site.testimony.read()
    figures = {
        "events acknowledged": len(site.client.acknowledged),
        "posts repeated": dict(site.client.setbacks),
        "runs": len({(line.dag, line.run) for line in lines}),
        "attempts begun": sum(not line.done for line in lines),
        "attempts that were retries": sum(not line.done and line.try_number > 1 for line in lines),
        "seconds to settle": round(settled_seconds, 1),
    }
    return Outcome(struck, figures, audit(site, stuck))


def _storm(
    site: Installation,
    actions: dict[str, faults.Action],
    events: Sequence[Event],
    planned: Sequence[faults.Fault],
    pace_seconds: float,
) -> Counter[str]:
    """Each fault has its share of the events, and strikes when half of them have been sent."""
    count, under_way = len(planned), set[Future]()
    with ThreadPoolExecutor(_FAULTS_AT_ONCE) as pool:
        strikes = []
        for index, fault in enumerate(planned):
            share = events[index * len(events) // count : (index + 1) * len(events) // count]
            if len(under_way) == _FAULTS_AT_ONCE:
                _, under_way = wait(under_way, return_when=FIRST_COMPLETED)
            _let_catch_up(site, max(3 * len(share), 10))
            _post(site, share[: len(share) // 2], pace_seconds / 2)
            strikes.append(pool.submit(_strike, site, actions[fault.kind], fault))
            under_way.add(strikes[-1])
            _post(site, share[len(share) // 2 :], pace_seconds / 2)
    return Counter(strike.result() for strike in strikes)


def _let_catch_up(site: Installation, unanswered: int) -> None:
    """On a slow machine the faults would otherwise be over before the work had begun."""
    with contextlib.suppress(AssertionError):
        wait_for(lambda: site.client.unanswered <= unanswered, timeout=_CATCH_UP_SECONDS)


def _post(site: Installation, events: Sequence[Event], seconds: float) -> None:
    for event in events:
        site.client.send(event)
        time.sleep(seconds / len(events))


def _strike(site: Installation, action: faults.Action, fault: faults.Fault) -> str:
    """A fault counts only once it has found a victim. If the work has run out, it makes more."""
    dice, deadline = random.Random(fault.seed), time.monotonic() + _VICTIM_SECONDS
    for tries in range(1, 100_000):
        began = time.time()
        if (victim := action(site, dice, fault.seconds)) or time.monotonic() > deadline:
            break
        if tries % 10 == 0:
            site.client.send(Event("bulk", f"bait-{fault.seed}-{tries}"))
        time.sleep(0.1)
    with (site.folder / "faults.log").open("a") as log:
        stamp = f"{time.strftime('%H:%M:%S', time.localtime(began))}.{int(began % 1 * 10)}"
        print(f"{stamp} for {time.time() - began:4.1f} s  {fault.kind}: {victim}", file=log)
    return fault.kind if victim else f"{fault.kind} (found no victim)"


def settle(site: Installation) -> list[str]:
    """Wait for as long as tasks go on working. Gives what is left."""
    client = site.client
    if not _wait_while_working(site, lambda: not client.unanswered):
        return [f"{client.unanswered} posts were never acknowledged"]
    client.send(*CLOSING_PAIR)

    def is_over() -> bool:
        if client.unanswered or tally.lost(client.acknowledged, site.testimony.read()):
            return False
        return is_quiet(site)

    _wait_while_working(site, is_over)
    left = [_runs(site, path) for path in (_UNFINISHED, _FAILED)]
    if None in left or client.unanswered:
        return ["the server does not answer"]
    return [run for runs in left for run in runs]


def is_quiet(site: Installation) -> bool:
    return _runs(site, _UNFINISHED) == []


def _wait_while_working(site: Installation, condition) -> bool:
    progress, progress_at = None, 0.0
    while not condition():
        if progress != (now := (len(site.testimony.read()), site.client.unanswered)):
            progress, progress_at = now, time.monotonic()
        if time.monotonic() - progress_at > _STUCK_SECONDS:
            return False
        time.sleep(0.2)
    return True


def _runs(site: Installation, path: str) -> list[str] | None:
    page = site.client.get(path)
    return page and [f"{r['dag_run_id']} of {r['dag_id']}: {r['state']}" for r in page["dag_runs"]]


def audit(site: Installation, stuck: list[str]) -> dict[str, list[str]]:
    """Stops Headwater on the way."""
    site.wait_until_ready()
    orphans = _orphans(site)
    stuck = [*stuck, *(f"{name} would not stop" for name in site.supervisor.stop(site.own_parts()))]
    orphans = sorted({*orphans, *_orphans(site)})
    verdict = json.loads(site.command("db", "verify", "--json", check=False).stdout)
    if pending := verdict["counts"]["pending"]:
        stuck.append(f"{pending} deliveries are still pending")
    return tally.tally(site.client.acknowledged, site.testimony.read()) | {
        "stuck": stuck,
        "orphan processes": orphans,
        "parts that ended unasked": [e for p in site.own_parts() for e in p.unasked_exits],
        "posts refused": site.client.refusals,
        "breaches in db verify": [breach["message"] for breach in verdict["breaches"]],
    }


def _orphans(site: Installation) -> list[str]:
    """With no run left: what has lost its part, a task's process, and whatever a task started."""
    deadline = time.monotonic() + _ORPHAN_SECONDS
    while True:
        found = site.supervisor.strays()
        for part in site.own_parts():
            found += [each for role, each in part.by_role() if role in ("task", "other")]
        if not found or time.monotonic() > deadline:
            return [_describe(process) for process in found]
        time.sleep(0.1)


def _describe(process: psutil.Process) -> str:
    with contextlib.suppress(psutil.Error):
        began = time.strftime("%H:%M:%S", time.localtime(process.create_time()))
        return f"{process.pid}, begun at {began}: {' '.join(process.cmdline())}"
    return str(process.pid)
