"""The log files that `db clean` removes from this machine's home."""

import contextlib
import shutil
from datetime import datetime
from pathlib import Path

from headwater.model.logs import dag_folder, run_folder_name
from headwater.store import dags
from headwater.store.cleaning.runs import run_names
from headwater.store.database import Transaction


def stray_folders(tx: Transaction, home: str, before: datetime) -> list[Path]:
    """Of runs that are gone: a clean on another machine removed them, or one that was cut off."""
    strays: list[Path] = []
    for dag in dags.list_dags(tx):
        if folders := sorted(Path(dag_folder(home, dag.dag_id)).glob("run_id=*")):
            kept = set(map(run_folder_name, run_names(tx, dag.dag_id)))
            strays += (f for f in folders if f.name not in kept and is_untouched(f, before))
    return strays


def is_untouched(folder: Path, since: datetime) -> bool:
    """A run of the same name may have been made again."""
    with contextlib.suppress(OSError):
        paths = (folder, *folder.rglob("*"))
        return all(path.lstat().st_mtime < since.timestamp() for path in paths)
    return False


def remove_folder(folder: Path) -> str | None:
    """Gives the problem, if there is one."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except OSError as error:
        return f"{folder} could not be removed: {error.strerror or error}."
    return None
