"""Run the workloads on each system, and hold the figures to their targets."""

import argparse
import importlib
import os
import pkgutil
import shutil
import sys
import tempfile
import traceback
from pathlib import Path
from types import ModuleType

from bench import floor, machine, workloads
from bench.figures import Figure
from bench.project import WorkloadError
from bench.results import Failure, Result, Results
from bench.systems import projects_on
from bench.trial import HEADWATERS, Trial
from bench.verdicts import amount, judge, number

NAMES = [module.name for module in pkgutil.iter_modules(workloads.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(NAMES)}")
    add("--on", action="append", choices=HEADWATERS, help="only this system; may be repeated")
    add("--scale", type=float, default=1.0, help="multiplies each workload's size")
    add("--repeat", type=float, default=1.0, help="multiplies the number of rounds")
    add(
        "--folder",
        type=Path,
        default=Path("build"),
        help="for the stores; on a real disk, as a sync costs nothing in memory (default: build)",
    )
    add("--json", type=Path, help="the file for the results (default: bench.json in the folder)")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(NAMES)}")
    arguments.json = arguments.json or arguments.folder / "bench.json"
    return arguments


def show(figure: Figure) -> None:
    parts = [amount(figure)]
    parts += [f"p99 {number(figure.p99)}"] if figure.p99 is not None else []
    parts += [f"n={figure.samples}"] if figure.samples else []
    print(f"  {figure.name:<56} {'   '.join([*parts, figure.note])}".rstrip(), flush=True)


class Session:
    """Saves after every figure, and goes on after a workload that fails."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self._arguments, self._folder = arguments, folder
        self.results = Results([machine.describe(folder)])

    def run_system(self, system: str) -> None:
        names = self._arguments.names or NAMES
        modules = {name: importlib.import_module(f"{workloads.__name__}.{name}") for name in names}
        modules = {name: module for name, module in modules.items() if system in module.SYSTEMS}
        if not modules:
            return
        self._floor_ms = None
        try:
            with projects_on(system, self._folder) as self._make_project:
                for name, module in ({"floor": floor} | modules).items():
                    self._run_workload(system, name, module)
        except Exception as error:
            self._fail(system, "all", error)

    def _run_workload(self, system: str, name: str, module: ModuleType) -> None:
        print(f"\n{name} on {system}: {module.__doc__.splitlines()[0]}", flush=True)
        scale, repeat = self._arguments.scale, self._arguments.repeat
        (folder := self._folder / f"{system}-{name}").mkdir()
        trial = Trial(system, folder, self._make_project, scale=scale, repeat=repeat)
        try:
            for figure in module.measure(trial):
                show(figure)
                if figure.name == floor.FLOOR:
                    self._floor_ms = figure.value
                self.results.results.append(Result(system, name, scale, figure, self._floor_ms))
                self.results.save(self._arguments.json)
        except Exception as error:
            self._fail(system, name, error)
        shutil.rmtree(folder, ignore_errors=True)

    def _fail(self, system: str, name: str, error: Exception) -> None:
        message = str(error) if isinstance(error, WorkloadError) else traceback.format_exc()
        print(f"  {name} FAILED on {system}: {message}", file=sys.stderr, flush=True)
        self.results.failures.append(Failure(system, name, message))
        self.results.save(self._arguments.json)


def main() -> None:
    arguments = parse_arguments()
    for folder in (arguments.folder, arguments.json.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder.resolve()) as folder:
        session = Session(arguments, Path(folder))
        print(f"{session.results.machines[0]}\nLoad average: {os.getloadavg()[0]:.2f}")
        for system in arguments.on or HEADWATERS:
            session.run_system(system)
    print()
    for result, asked, reached, met in judge(session.results.results):
        print(f"{'met   ' if met else 'MISSED'} {result.system}, {result.figure.name}: ", end="")
        print(f"{reached}, for {asked}")
    sys.exit(1 if session.results.failures else 0)


if __name__ == "__main__":
    main()
