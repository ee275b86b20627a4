"""A running project whose tasks write down what they see."""

import json
from contextlib import closing, contextmanager

from tests.support.project import Project

_NOTES = """
import json, os

def note(name, value):
    with open(f"{os.environ['OUT']}/{name}", "a") as file:
        file.write(json.dumps(value, default=str) + "\\n")
"""


@contextmanager
def noting(folder, files, env=None):
    """`headwater up` on these DAG files, which may import `note` from `notes`."""
    with closing(Project(folder)) as project:
        project.env |= env or {}
        for name, source in {"notes.py": _NOTES, **files}.items():
            project.write(name, source)
        project.up()
        yield project


def noted(project, name, count=1):
    path = project.out / name
    project.wait_for(
        lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} of {name}"
    )
    return [json.loads(line) for line in path.read_text().splitlines()]
