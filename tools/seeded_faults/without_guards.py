"""python -m tools.seeded_faults.without_guards [--search] [--save] [GUARD ...]

Shows that the simulation can fail: each guard is removed in turn, and some seed must notice.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path

from headwater.rules.suggestions import did_you_mean
from tools.seeded_faults.guards import GUARDS
from tools.seeded_faults.surgery import MovedError, applied
from tools.seeded_faults.world import play

_KNOWN_SEEDS = Path(__file__).with_name("known_seeds.json")
_MOST_SEEDS = 1000


def known_seeds():
    return json.loads(_KNOWN_SEEDS.read_text())


def catch(guard, known_seed=None, most_seeds=_MOST_SEEDS):
    """A play that breaks a promise for want of the guard, or None. Raises `MovedError`.

    Any change of the product may give a seed another course, so the known one is only tried first.
    """
    others = GUARDS[guard.behind].cuts if guard.behind else ()
    seeds = itertools.islice(filter(guard.applies_to, itertools.count()), most_seeds)
    for seed in [*([] if known_seed is None else [known_seed]), *seeds]:
        with applied((*others, *guard.cuts)):
            result = play(seed)
        if result.violation is None:
            continue
        with applied(others):
            control = play(seed).violation
        if control is None or (
            guard.behind and control.promise == "no error" != result.violation.promise
        ):
            return result
    return None


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tools.seeded_faults.without_guards",
        description="Remove each of Headwater's guards in turn, and show a seed that notices.",
    )
    parser.add_argument("names", nargs="*", metavar="GUARD", help="only these (default: all)")
    parser.add_argument("--search", action="store_true", help="find the first seed, from 0")
    parser.add_argument("--save", action="store_true", help=f"write them to {_KNOWN_SEEDS.name}")
    parser.add_argument("--trace", action="store_true", help="print each seed's trace")
    parser.add_argument(
        "--seeds", type=int, default=_MOST_SEEDS, help=f"the most to try (default {_MOST_SEEDS})"
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in GUARDS:
            parser.error(f"No guard is called {name!r}.{did_you_mean(name, GUARDS)}")
    return arguments


def _show(guard, known_seed, arguments):
    """Gives the seed that caught it."""
    try:
        result = catch(guard, None if arguments.search else known_seed, arguments.seeds)
    except MovedError as error:
        print(f"{guard.name:<48} MOVED: {error} Bring guards.py up to date.")
        return None
    if result is None:
        print(f"{guard.name:<48} NOT CAUGHT in {arguments.seeds:,} seeds")
        return None
    if arguments.trace:
        with applied((*(GUARDS[guard.behind].cuts if guard.behind else ()), *guard.cuts)):
            print("\n".join(play(result.seed, tracing=True).trace))
    print(f"{guard.name:<48} seed {result.seed:<4} {str(result.violation)[:110]}", flush=True)
    if guard.behind:
        print(f"{'':<48} (a second line of defence: seen only without {guard.behind!r} too)")
    return result.seed


def main():
    arguments, known = parse_arguments(), known_seeds()
    found = {
        name: _show(GUARDS[name], known.get(name), arguments) for name in arguments.names or GUARDS
    }
    caught = {name: seed for name, seed in found.items() if seed is not None}
    print(f"\n{len(caught)} of {len(found)} removals were caught.")
    if arguments.save:
        kept = {name: seed for name in GUARDS if (seed := (known | caught).get(name)) is not None}
        _KNOWN_SEEDS.write_text(json.dumps(kept, indent=2) + "\n")
    return 0 if len(caught) == len(found) else 1


if __name__ == "__main__":
    sys.exit(main())
