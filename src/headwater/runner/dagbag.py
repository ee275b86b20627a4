"""`DagBag`: a folder's DAGs, loaded in this process as the scheduler would load them."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from headwater.model.findings import Finding, LoadError
from headwater.model.settings import RunnerSettings
from headwater.rules import ignore_rules
from headwater.runner.loader import load_file
from headwater.sdk import channel, findings, registry
from headwater.sdk.configuration import conf, get_airflow_home
from headwater.sdk.dag import DAG
from headwater.sdk.gaps import ORM
from headwater.sdk.ordering import check_cycle


class DagBag:
    """For tests that a project's files load, and have the tasks and edges that they should."""

    def __init__(
        self,
        dag_folder: str | os.PathLike[str] | None = None,
        include_examples: bool = False,
        safe_mode: bool = True,
        read_dags_from_db: bool = False,
        load_op_links: bool = True,
        collect_dags: bool = True,
    ) -> None:
        """Operators' links are never loaded, whatever `load_op_links` says."""
        if read_dags_from_db:
            ORM.refuse("DagBag(read_dags_from_db=True)")
        if include_examples:
            raise ValueError("Airflow's example DAGs are not here. Pass include_examples=False.")
        self.dag_folder = dag_folder or conf.get("core", "dags_folder")
        self.dags: dict[str, DAG] = {}
        self.import_errors: dict[str, str] = {}
        self.findings: list[Finding] = []
        if collect_dags:
            self.collect_dags(safe_mode=safe_mode)

    @property
    def dag_ids(self) -> list[str]:
        return list(self.dags)

    def size(self) -> int:
        return len(self.dags)

    def get_dag(self, dag_id: str) -> DAG | None:
        return self.dags.get(dag_id)

    def bag_dag(self, dag: DAG, root_dag: DAG | None = None) -> None:
        """With no SubDAGs, `root_dag` can only be `dag` itself."""
        check_cycle(dag)
        self.dags[dag.dag_id] = dag

    def collect_dags(
        self, dag_folder: str | os.PathLike[str] | None = None, safe_mode: bool = True
    ) -> None:
        root = Path(os.path.abspath(os.path.expanduser(dag_folder or self.dag_folder)))
        if not root.exists():
            # Airflow gives an empty bag, and so a test of "no import errors" that cannot fail.
            self.import_errors[str(root)] = f"{root} does not exist."
        for path in _files(root, "", []) if root.is_dir() else [root]:
            self._load(path, root if root.is_dir() else root.parent, safe_mode)

    def process_file(
        self, filepath: str | os.PathLike[str], only_if_updated: bool = True, safe_mode: bool = True
    ) -> list[DAG]:
        """The file is read again even if it has not changed."""
        path = Path(os.path.abspath(filepath))
        return self._load(path, path.parent, safe_mode)

    def _load(self, path: Path, root: Path, safe_mode: bool) -> list[DAG]:
        if not path.is_file() or (safe_mode and not ignore_rules.may_hold_dags(path.read_bytes())):
            return []
        # What the caller itself defined or was told belongs to no file of the bag.
        registry.take()
        findings.take()
        settings = _settings(path, root)
        loaded = load_file(path.relative_to(settings.dags_folder).as_posix(), settings)
        self.findings += loaded.load.findings
        errors = [_text(error) for error in loaded.load.errors]
        for dag_id, dag in loaded.dags.items():
            known = self.dags.get(dag_id)
            if known is None or known is dag or known.fileloc == dag.fileloc:
                self.dags[dag_id] = dag
            else:
                errors.append(f"DAG id {dag_id!r} is a duplicate: {known.fileloc} defines it too.")
        self.import_errors.pop(str(path), None)
        if errors:
            self.import_errors[str(path)] = "\n".join(errors)
        return list(loaded.dags.values())


def _settings(path: Path, root: Path) -> RunnerSettings:
    connected = channel.connected()
    settings = connected.settings if connected else RunnerSettings(str(root), get_airflow_home())
    if connected and path.is_relative_to(settings.dags_folder):
        return settings
    return replace(
        settings, dags_folder=str(root), import_paths=(str(root), *settings.import_paths)
    )


def _text(error: LoadError) -> str:
    return error.traceback or f"{error.file}:{error.line}: {error.message}"


def _files(folder: Path, prefix: str, rules: list[ignore_rules.IgnoreRule]) -> Iterator[Path]:
    ignore_file = folder / ignore_rules.IGNORE_FILE
    if ignore_file.is_file():
        syntax = conf.get("core", "dag_ignore_file_syntax", fallback="auto")
        text = ignore_file.read_text("utf-8-sig", errors="replace")
        rules = [*rules, *ignore_rules.parse_rules(text, prefix, syntax)]
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if path.name.startswith(".") or ignore_rules.is_ignored(
            rules, name, path.is_dir(), path.read_bytes
        ):
            continue
        if not path.is_dir():
            yield from [path] if path.suffix == ".py" else []
        elif not (
            folder.resolve().is_relative_to(path.resolve()) or (path / "pyvenv.cfg").exists()
        ):
            yield from _files(path, name + "/", rules)
