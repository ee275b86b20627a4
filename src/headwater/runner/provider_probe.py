"""For `headwater doctor`: imports each provider and its hooks, and prints what failed, as JSON."""

import contextlib
import json
import sys
from collections.abc import Iterator
from importlib import metadata

from headwater import compat
from headwater.rules.provider_names import ENTRY_POINT_GROUP, STANDARD, canonical
from headwater.sdk.classes import import_string
from headwater.sdk.exceptions import AirflowOptionalProviderFeatureException


def _import_problems(path: str) -> Iterator[str]:
    try:
        import_string(path)
    except AirflowOptionalProviderFeatureException:
        return
    except Exception as error:
        yield f"{path.rpartition('.')[2]} does not import: {str(error).rstrip('.')}."


def _provider_problems(entry: metadata.EntryPoint) -> Iterator[str]:
    try:
        declared = entry.load()()
    except Exception as error:
        yield f"It does not load: {str(error).rstrip('.')}."
        return
    for each in declared.get("connection-types", ()):
        yield from _import_problems(each["hook-class-name"])


def main(backend: str) -> None:
    compat.install()
    with contextlib.redirect_stdout(sys.stderr):
        failures = {
            canonical(entry.dist.name): list(_provider_problems(entry))
            for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)
            if entry.dist and canonical(entry.dist.name) != STANDARD
        }
        if backend:
            failures[backend] = list(_import_problems(backend))
    print(json.dumps(failures))


if __name__ == "__main__":
    main(sys.argv[1])
