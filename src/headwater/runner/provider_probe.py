"""For `headwater doctor`: imports each provider and its hooks, and prints what failed, as JSON."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata

from headwater import compat
from headwater.rules.provider_names import ENTRY_POINT_GROUP, STANDARD, canonical
from headwater.sdk.classes import import_string
from headwater.sdk.exceptions import AirflowOptionalProviderFeatureException

Outcome = tuple[bool, list[str]]
"""Whether it is of any use, and what went wrong."""


def _import_problems(path: str) -> Iterator[str]:
    try:
        import_string(path)
    except AirflowOptionalProviderFeatureException:
        return
    except Exception as error:
        yield f"{path.rpartition('.')[2]} does not import: {str(error).rstrip('.')}."


def _outcome(paths: Sequence[str]) -> Outcome:
    """Large providers have hooks that need a further package, and work without them."""
    problems = [problem for path in paths for problem in _import_problems(path)]
    return not paths or len(problems) < len(paths), problems


def _provider_outcome(entry: metadata.EntryPoint) -> Outcome:
    try:
        declared = entry.load()()
    except Exception as error:
        return False, [f"It does not load: {str(error).rstrip('.')}."]
    return _outcome([each["hook-class-name"] for each in declared.get("connection-types", ())])


def main(backend: str) -> None:
    compat.install()
    with contextlib.redirect_stdout(sys.stderr):
        outcomes = {
            canonical(entry.dist.name): _provider_outcome(entry)
            for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)
            if entry.dist and canonical(entry.dist.name) != STANDARD
        }
        if backend:
            outcomes[backend] = _outcome([backend])
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(sys.argv[1])
