"""Resolves settings: a flag, then `HEADWATER_*`, then `headwater.toml`, then the default."""

import contextlib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from headwater.model.errors import InvalidError
from headwater.model.settings import RunnerSettings, Settings
from headwater.project import layout
from headwater.project.addresses import listening_url
from headwater.project.airflow_config import OUR_SETTINGS, AirflowConfig, read_airflow_config
from headwater.project.database_urls import sqlite_url
from headwater.project.setting_values import READERS
from headwater.project.text import read_text
from headwater.rules.suggestions import did_you_mean

_PREFIX = "HEADWATER_"
_SET_FOR_RUNNERS = ("HEADWATER_RUNNER_SETTINGS", "HEADWATER_CHANNEL_FD")
_READ_BY_THE_CLI = ("HEADWATER_URL", "HEADWATER_TOKEN")
SETTINGS_FILE = "headwater.toml"
_DEFAULT_HOME = ".headwater"
_DAGS_FOLDER_NOTE = "dags-folder"


class _Given(NamedTuple):
    key: str
    value: object
    origin: str
    base: Path


def load_settings(dags: Path | None, **flags: object) -> Settings:
    """`dags` is a folder or one file. A flag that is None was not given."""
    values = _read([*_from_environment(), *_from_flags(flags)])
    default_home = Path(_DEFAULT_HOME).resolve()
    if dags is None:
        dags_folder = _usual_dags_folder(Path(values.get("home", default_home)))
    else:
        dags_folder = layout.dags_folder_of(dags)
    project_folder = layout.project_folder_of(dags_folder)
    config = read_airflow_config(dags_folder, project_folder)
    from_files = [*_from_airflow(config), *_from_file(dags_folder, project_folder)]
    values = _read([each for each in from_files if each.key not in values]) | values

    home = Path(values.pop("home", default_home))
    version, versions_by_path = values.pop("airflow_version", (None, ()))
    has_tls = "tls_certificate" in values
    listening = (values.get("host", "127.0.0.1"), values.get("port", 8080), has_tls)
    runner = RunnerSettings(
        dags_folder=str(dags_folder),
        project_folder=str(project_folder),
        import_paths=layout.import_paths_of(dags_folder, project_folder),
        airflow_version=version,
        airflow_version_by_path=versions_by_path,
        airflow_config=config,
        base_url=values.pop("base_url", listening_url(*listening)),
        cache_folder=str(home / "cache"),
        has_workers="broker_url" in values,
    )
    db_url = values.pop("db", sqlite_url(home / "headwater.db"))
    return Settings(home=str(home), db_url=db_url, runner=runner, **values)


def remember_dags_folder(settings: Settings, *, replace: bool) -> None:
    """Lets commands that are given only the home find the project's `headwater.toml`."""
    note = Path(settings.home, _DAGS_FOLDER_NOTE)
    folder = os.fsencode(settings.runner.dags_folder)
    # A restart on a full disk must not fail for the sake of a note that is there already.
    with contextlib.suppress(OSError):
        if note.exists() and (not replace or note.read_bytes() == folder):
            return
    draft = note.with_suffix(f".{os.getpid()}")
    try:
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(folder)
        draft.replace(note)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise InvalidError(
            f"The home {settings.home} cannot be written: {error.strerror}. "
            "Choose another with --home or HEADWATER_HOME."
        ) from None


def _usual_dags_folder(home: Path) -> Path:
    candidates = [Path("dags")]
    if os.access(note := home / _DAGS_FOLDER_NOTE, os.R_OK):
        candidates.insert(0, Path(os.fsdecode(note.read_bytes())))
    return next((each for each in candidates if each.is_dir()), Path()).resolve()


def _read(given: list[_Given]) -> dict[str, Any]:
    """Of two values for one key the later wins, and the other is not looked at."""
    values = {}
    for key, value, origin, base in {each.key: each for each in given}.values():
        try:
            values[key] = READERS[key](value, base)
        except InvalidError as error:
            raise InvalidError(f"{origin}: {error}") from None
    return values


def _from_flags(flags: dict[str, object]) -> Iterator[_Given]:
    for key, value in flags.items():
        if value is not None:
            plain = str(value) if isinstance(value, Path) else value
            yield _Given(key, plain, f"--{key.replace('_', '-')}", Path.cwd())


def _from_environment() -> Iterator[_Given]:
    keys = {_PREFIX + key.upper(): key for key in READERS}
    for name, value in os.environ.items():
        if not name.startswith(_PREFIX) or name in (*_SET_FOR_RUNNERS, *_READ_BY_THE_CLI):
            continue
        if name not in keys:
            fix = did_you_mean(name, keys, otherwise="Unset it.")
            raise InvalidError(f"The environment variable {name} is not a setting.{fix}")
        if value:
            yield _Given(keys[name], value, name, Path.cwd())


def find_settings_file(dags_folder: Path, project_folder: Path) -> Path | None:
    folders = (dags_folder, dags_folder.parent, project_folder)
    return next((f / SETTINGS_FILE for f in folders if os.path.isfile(f / SETTINGS_FILE)), None)


def read_settings_file(file: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise InvalidError(f"{file} is not valid TOML: {error}.") from None
    except (ValueError, RecursionError):
        raise InvalidError(f"{file} has a number that is too long, or too deep a list.") from None
    known = [*READERS, "dags", "assets"]
    for key in table:
        if key not in known:
            fix = did_you_mean(key, known, otherwise=f"The settings are {', '.join(READERS)}.")
            raise InvalidError(f"{file}: {key!r} is not a setting.{fix}")
    return table


def _from_file(dags_folder: Path, project_folder: Path) -> Iterator[_Given]:
    if (file := find_settings_file(dags_folder, project_folder)) is not None:
        for key, value in read_settings_file(file).items():
            if key in READERS:
                yield _Given(key, value, f"{file}, {key}", file.parent)


def _from_airflow(config: AirflowConfig) -> Iterator[_Given]:
    for (section, option), key in OUR_SETTINGS.items():
        value = config.get(section, {}).get(option, "")
        # To Airflow 2 a parallelism of 0 means no limit; here the default limit then holds.
        if value not in ("", "0"):
            yield _Given(key, value, f"Airflow's option [{section}] {option}", Path.cwd())
