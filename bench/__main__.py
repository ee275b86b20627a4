"""Run the workloads, and print their figures under the machine's own."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from bench import machine, workloads
from bench.figures import Figure

NAMES = [module.name for module in pkgutil.iter_modules(workloads.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies rounds and waits")
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("build"),
        help="for the stores; on a real disk, as a sync costs nothing in memory (default: build)",
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(NAMES)}")
    return arguments


def show(figure: Figure) -> None:
    print(f"  {figure.name:<46} {figure.value}", flush=True)


def main() -> None:
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder.resolve()) as folder:
        print("machine")
        for figure in machine.measure(Path(folder)):
            show(figure)
        for name in arguments.names or NAMES:
            workload = importlib.import_module(f"{workloads.__name__}.{name}")
            print(f"\n{name}: {workload.__doc__.splitlines()[0]}", flush=True)
            for figure in workload.measure(Path(folder, name), arguments.scale):
                show(figure)


if __name__ == "__main__":
    main()
