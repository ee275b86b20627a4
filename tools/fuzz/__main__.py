"""`make fuzz`: a bounded, coverage-guided run of Atheris against each parser's law."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> int:
    command = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    command.add_argument("parsers", nargs="*", help="all, if none is named")
    command.add_argument("--runs", type=int, default=100_000, help="inputs for each parser")
    command.add_argument("--seed", type=int, default=1)
    command.add_argument("--corpus", help=argparse.SUPPRESS)
    given = command.parse_args()
    if given.corpus:
        _fuzz(given.parsers[0], given.corpus, given.runs, given.seed)

    from tools.fuzz.parsers import PARSERS

    if unknown := set(given.parsers) - PARSERS.keys():
        command.error(f"{', '.join(unknown)} is not one of {', '.join(PARSERS)}")
    names = given.parsers or PARSERS
    held = [_try(name, PARSERS[name].examples, given.runs, given.seed) for name in names]
    return 0 if all(held) else 1


def _try(name: str, examples: tuple[str, ...], runs: int, seed: int) -> bool:
    """libFuzzer ends its process, so each parser gets its own."""
    with tempfile.TemporaryDirectory() as corpus:
        for number, example in enumerate(examples):
            Path(corpus, str(number)).write_text(example)
        arguments = [name, f"--corpus={corpus}", f"--runs={runs}", f"--seed={seed}"]
        done = subprocess.run(
            [sys.executable, "-m", "tools.fuzz", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    finished = re.search(r"^Done (\d+) runs", done.stdout, re.MULTILINE)
    if done.returncode == 0 and finished:
        print(f"{name:<14} held for {int(finished[1]):,} inputs", flush=True)
        return True
    report = [
        line
        for line in done.stdout.splitlines()
        if not re.match(r"#\d|INFO:|WARNING: Failed to find", line)
    ]
    print(f"{name:<14} BROKE", *report[-40:], sep="\n", flush=True)
    return False


def _fuzz(name: str, corpus: str, runs: int, seed: int) -> None:
    import atheris

    with atheris.instrument_imports(include=["headwater"]):
        from tools.fuzz.parsers import PARSERS

    options = [f"-runs={runs}", f"-seed={seed}", "-max_len=400", "-timeout=20"]
    atheris.Setup(
        [name, corpus, *options, f"-artifact_prefix={corpus}{os.sep}"], PARSERS[name].accepts
    )
    atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
