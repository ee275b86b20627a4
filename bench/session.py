"""Running workloads on systems. It saves after every figure, and goes on after a failure."""

import importlib
import shutil
import sys
import time
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from bench import floor, machine, workloads
from bench.figures import Figure
from bench.project import WorkloadError
from bench.results import Failure, Result, Results
from bench.systems import Systems
from bench.trial import Trial
from bench.verdicts import amount, number


class Session:
    def __init__(
        self, systems: Systems, folder: Path, file: Path, *, scale: float, repeat: float
    ) -> None:
        self._systems, self._folder, self._file = systems, folder, file
        self._scale, self._repeat = scale, repeat
        self._floors_ms: dict[str, float] = {}
        self.results = Results([machine.describe(folder)])

    def run(self, system: str, names: Sequence[str]) -> None:
        """Those of the workloads that can run on the system."""
        for name in names:
            module = importlib.import_module(f"{workloads.__name__}.{name}")
            if system in module.SYSTEMS:
                self._measure(system, name, module)

    def _measure(self, system: str, name: str, module: ModuleType) -> None:
        print(f"\n{name} on {system}: {module.__doc__.splitlines()[0]}", flush=True)
        (folder := self._folder / f"{system}-{name}").mkdir()
        make_project, began = partial(self._systems.project, system), time.monotonic()
        trial = Trial(system, folder, make_project, scale=self._scale, repeat=self._repeat)
        try:
            for figure in module.measure(trial):
                self._keep(system, name, figure)
        except Exception as error:
            message = str(error) if isinstance(error, WorkloadError) else traceback.format_exc()
            print(f"  {name} FAILED on {system}: {message}", file=sys.stderr, flush=True)
            self.results.failures.append(Failure(system, name, message))
            self.results.save(self._file)
            return
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        print(f"  (took {time.monotonic() - began:.0f} s)", flush=True)

    def _keep(self, system: str, workload: str, figure: Figure) -> None:
        parts = [amount(figure)]
        parts += [f"p99 {number(figure.p99)}"] if figure.p99 is not None else []
        parts += [f"n={figure.samples}"] if figure.samples else []
        print(f"  {figure.name:<56} {'   '.join([*parts, figure.note])}".rstrip(), flush=True)
        if figure.name == floor.FLOOR:
            self._floors_ms[system] = figure.value
        floor_ms = self._floors_ms.get(system)
        self.results.results.append(Result(system, workload, self._scale, figure, floor_ms))
        self.results.save(self._file)
