"""Where a project keeps its DAGs, its helpers and its configuration."""

from pathlib import Path

from headwater.model.errors import InvalidError, NotFoundError
from headwater.rules.suggestions import did_you_mean

_SIGNS_OF_A_PROJECT = ("include", "plugins", "airflow.cfg", "headwater.toml")


def _enclosing_dags(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if each.name == "dags"), None)


def dags_folder_of(path: Path) -> Path:
    """The folder itself; for a file, the `dags` folder around it, or else its own folder."""
    if not path.exists():
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        fix = did_you_mean(path.name, beside, otherwise="Give a folder of DAG files, or one file.")
        raise NotFoundError(f"{path} does not exist.{fix}")
    if path.is_dir():
        return path.resolve()
    if path.suffix.lower() not in (".py", ".zip"):
        raise InvalidError(f"{path} is not a .py or .zip file. Give one, or a folder of them.")
    folder = path.parent.resolve()
    return _enclosing_dags(folder) or folder


def only_file(path: Path) -> str | None:
    """If `path` is one file, its name relative to its DAGs folder."""
    if path.is_dir():
        return None
    return (path.parent.resolve() / path.name).relative_to(dags_folder_of(path)).as_posix()


def project_folder_of(dags_folder: Path) -> Path:
    """What Airflow would call its home. An unrelated parent, such as /tmp, is never taken."""
    if enclosing := _enclosing_dags(dags_folder):
        return enclosing.parent
    if (dags_folder / "dags").is_dir():
        return dags_folder
    if any((dags_folder.parent / name).exists() for name in _SIGNS_OF_A_PROJECT):
        return dags_folder.parent
    return dags_folder


def import_paths_of(dags_folder: Path, project_folder: Path) -> tuple[str, ...]:
    optional = (project_folder / name for name in ("dags", "config", "plugins"))
    folders = (dags_folder, *(each for each in optional if each.is_dir()), project_folder)
    return tuple(dict.fromkeys(str(each) for each in folders))


def is_in_dags_folder(file: Path) -> bool:
    return _enclosing_dags(file.parent.resolve()) is not None
