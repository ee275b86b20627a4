"""Matching ids against a caller's regular expression, in bounded time.

A match cannot be interrupted and holds the interpreter's lock. Done here, one that backtracks
would stop the server, and inside a transaction the scheduler too. So a child process does it.
"""

import json
import subprocess
import sys
from collections.abc import Iterable

from headwater.model.errors import InvalidError

LIMIT_SECONDS = 1.0
"""Of CPU, so that a busy machine refuses nothing. The child keeps it, and so is never orphaned."""

_PROGRAM = """
import json, re, signal, sys
expression, names, seconds = json.load(sys.stdin)
signal.setitimer(signal.ITIMER_PROF, seconds)
try:
    json.dump(list(filter(re.compile(expression).search, names)), sys.stdout)
except (re.error, OverflowError, RecursionError) as error:
    json.dump(str(error), sys.stdout)
"""


def matching(expression: str, names: Iterable[str]) -> frozenset[str]:
    """The names in which the expression is found."""
    if not expression:
        return frozenset(names)
    child = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _PROGRAM],
        input=json.dumps([expression, list(names), LIMIT_SECONDS]).encode(),
        capture_output=True,
        check=False,
    )
    if child.returncode:
        raise InvalidError(
            f"The regular expression {expression[:100]!r} did not finish within "
            f"{LIMIT_SECONDS:g} s. Simplify it: look for a repeat inside a repeat."
        )
    if isinstance(found := json.loads(child.stdout), str):
        raise InvalidError(f"{expression[:100]!r} is not a regular expression: {found}.")
    return frozenset(found)
