"""`make chaos`: events under faults, on real processes. Exits with 1 if a promise broke."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tools.chaos import faults, sandbox
from tools.chaos.modes import MODES
from tools.chaos.report import print_breaches, print_figures
from tools.chaos.trial import Size, run_trial


def main() -> int:
    options = _parse()
    is_sandboxed = sandbox.enter()
    if not is_sandboxed:
        print("LEFT OUT: the full disk and the partitions. They need root, unshare and iproute2.")
    held = [_try(mode, options, is_sandboxed) for mode in options.on or MODES]
    return 0 if all(held) else 1


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.chaos", description=__doc__)
    add = parser.add_argument
    add("--on", choices=MODES, action="append", help="default: each in turn")
    add("--events", type=int, default=10_000)
    add("--faults", type=int, default=200)
    add("--seed", type=int, default=random.randrange(1_000_000))
    add("--pace", type=float, default=1.25, help="least seconds from one fault to the next")
    add("--longest", type=float, default=12.0, help="seconds that a fault lasts at most")
    add("--folder", type=Path, help="where to work; default: the temporary folder")
    add("--keep", action="store_true", help="keep the evidence even if all is well")
    options = parser.parse_args()
    if not 0 < options.faults <= options.events:
        parser.error("Give at least one fault, and at least as many events as faults.")
    return options


def _try(mode: str, options: argparse.Namespace, is_sandboxed: bool) -> bool:
    size = Size(options.events, options.faults, options.pace, options.longest)
    folder = Path(tempfile.mkdtemp(prefix=f"chaos-{mode}-", dir=options.folder)).resolve()
    print(
        f"\n{MODES[mode].title}: {size.events:,} events, {size.faults} faults, "
        f"seed {options.seed}, in {folder}",
        flush=True,
    )
    began = time.monotonic()
    disk_mb = 256 + size.events // 25 if is_sandboxed else None
    with MODES[mode](folder, slowness=1, disk_mb=disk_mb) as site:
        site.start()
        outcome = run_trial(site, faults.actions_for(site), size, options.seed)
        missed = [kind for kind in outcome.struck if kind.endswith("victim)")]
        breaches = outcome.breaches | {"faults that missed": missed}
        keep = options.keep or any(breaches.values())
        if keep and site.disk:
            shutil.copytree(site.state, folder / "state-at-the-end", ignore=_special_files)
    print_figures(dict(sorted(outcome.struck.items())))
    print_figures(outcome.figures | {"seconds in all": round(time.monotonic() - began)})
    if not keep:
        shutil.rmtree(folder)
    return print_breaches(breaches)


def _special_files(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_socket()]


if __name__ == "__main__":
    sys.exit(main())
