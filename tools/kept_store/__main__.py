"""Write the kept store of the current format: `python -m tools.kept_store`."""

import json
import os
import re
import socket
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import headwater
from headwater.app.stores import open_store
from headwater.operations.verify import verify
from headwater.project.settings import load_settings
from headwater.store.copying import filled_tables
from headwater.store.migrations import REVISIONS
from headwater.store.schema import metadata
from tests.support.project import Project
from tools.kept_store.dump import KEY, dump, kept_file
from tools.kept_store.life import live


def anonymous(text, root):
    """Without this machine's paths and name."""
    places = {
        str(root): "/srv/shop",
        str(Path(headwater.__file__).parent): "/opt/headwater",
        sys.prefix: "/opt/python",
        sys.base_prefix: "/opt/python",
        json.dumps(socket.gethostname()): '"host"',
        f'\\"{socket.gethostname()}\\"': '\\"host\\"',
    }
    for place, stand_in in places.items():
        text = text.replace(place, stand_in)
    return re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8080", text)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Project(Path(folder).resolve())) as project,
    ):
        project.env |= {"HEADWATER_SECRET_KEY": KEY, "LOGNAME": "operator"}
        os.environ.clear()
        os.environ.update(project.env)
        os.chdir(project.root)
        live(project)
        with closing(open_store(load_settings(None))) as database, database.read() as tx:
            if empty := sorted(metadata.tables.keys() - filled_tables(tx)):
                sys.exit(f"These tables are empty: {', '.join(empty)}. Fill them in life.py.")
            if breaches := verify(tx).breaches:
                sys.exit(f"The store fails its audit: {breaches}")
            text = anonymous(dump(tx), project.root)
    (file := kept_file(REVISIONS[-1])).write_text(text)
    print(f"Wrote {file}.")


main()
