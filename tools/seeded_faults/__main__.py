"""python -m tools.seeded_faults [--seeds 200] [--first 0] [--jobs N] | --replay SEED"""

import argparse
import hashlib
import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter
from functools import partial

from tools.seeded_faults.connections import CRASH_AFTER, CRASH_BEFORE, REFUSED, UNANSWERED
from tools.seeded_faults.world import play

_COMMAND = "python -m tools.seeded_faults"
_SWEPT = {"before": CRASH_BEFORE, "after": CRASH_AFTER, "fails": REFUSED, "unanswered": UNANSWERED}
_FAILURES_SHOWN = 20


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog=_COMMAND,
        description="Test Headwater's scheduler under seeded faults, on a virtual clock.",
    )
    parser.add_argument("--seeds", type=_positive, default=200, help="how many (default 200)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default 0)")
    parser.add_argument(
        "--jobs", type=_positive, default=os.cpu_count(), help="processes (default: one a core)"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--replay", type=_case, metavar="SEED", help="print the trace of one seed")
    mode.add_argument(
        "--every-commit",
        action="store_true",
        help="play each seed again for each of its commits and each way that it can go wrong",
    )
    mode.add_argument("--digest", action="store_true", help="print a digest of each seed's trace")
    return parser.parse_args()


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def _case(text):
    """A seed, or `seed:transaction:fate` as --every-commit prints it."""
    seed, *fault = text.split(":")
    if fault and (len(fault) != 2 or fault[1] not in _SWEPT):
        raise argparse.ArgumentTypeError(f"write SEED, or SEED:NUMBER:{'|'.join(_SWEPT)}")
    return int(seed), (int(fault[0]), _SWEPT[fault[1]]) if fault else None


def replay(seed, only_fault):
    result = play(seed, tracing=True, only_fault=only_fault)
    print("\n".join(result.trace))
    if result.violation is None:
        print(f"Seed {seed} keeps every promise.")
        return 0
    if result.violation.__cause__:
        traceback.print_exception(result.violation.__cause__, file=sys.stdout)
    print(f"Seed {seed} breaks a promise. {result.violation}")
    return 1


def digest(seed):
    return hashlib.sha256("\n".join(play(seed, tracing=True).trace).encode()).hexdigest()[:16]


def examine(seed, every_commit):
    """Gives the counts, and each failure with the name that replays it."""
    began, counts, failures = time.process_time(), Counter(), []
    for name, result in _sweep(seed) if every_commit else [(seed, play(seed))]:
        counts.update(result.counts)
        counts["work", "plays"] += 1
        if result.violation is not None:
            failures.append((name, str(result.violation)))
    return counts, failures, time.process_time() - began


def _sweep(seed):
    plain = play(seed, only_fault=(-1, CRASH_BEFORE))
    yield f"{seed}:-1:before", plain
    for number in range(1, plain.transactions):
        for word, fate in _SWEPT.items():
            yield f"{seed}:{number}:{word}", play(seed, only_fault=(number, fate))


def survey(seeds, jobs, every_commit):
    counts, failures, cpu_seconds = Counter(), [], 0.0
    with multiprocessing.Pool(jobs) as pool:
        work = partial(examine, every_commit=every_commit)
        results = pool.imap(work, seeds, chunksize=1 if every_commit else 10)
        for done, (some, failed, seconds) in enumerate(results, 1):
            counts.update(some)
            cpu_seconds += seconds
            for name, violation in failed[: max(_FAILURES_SHOWN - len(failures), 0)]:
                print(f"seed {name}: {violation}", flush=True)
            failures += failed
            if done % 1000 == 0:
                print(f"{done:,} of {len(seeds):,} seeds", file=sys.stderr, flush=True)
    _print_counts(counts)
    cost = f"{cpu_seconds / len(seeds):.3f} CPU-seconds a seed"
    print(f"\n{len(seeds):,} seeds, {len(failures):,} broken promises, {cost}.")
    if failures:
        print(f"To see the first: {_COMMAND} --replay {failures[0][0]}")
    return 1 if failures else 0


def _print_counts(counts):
    for group, title in (("work", "Work"), ("fault", "Faults")):
        rows = sorted((-count, what) for (kind, what), count in counts.items() if kind == group)
        total = f" ({-sum(count for count, _ in rows):,})" if group == "fault" else ""
        print(f"\n{title}{total}")
        for count, what in rows:
            print(f"{-count:>12,}  {what}")


def main():
    arguments = parse_arguments()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    if arguments.replay:
        return replay(*arguments.replay)
    if arguments.digest:
        for seed in seeds:
            print(seed, digest(seed))
        return 0
    return survey(seeds, arguments.jobs, arguments.every_commit)


if __name__ == "__main__":
    sys.exit(main())
