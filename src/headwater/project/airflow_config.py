"""A project's `airflow.cfg` and `AIRFLOW__SECTION__KEY`: reading them, and naming the unused."""

import configparser
import os
import re
from collections.abc import Iterator
from pathlib import Path

from headwater.model.errors import InvalidError
from headwater.model.findings import Finding
from headwater.model.settings import Settings
from headwater.project.plugins import plugin_findings
from headwater.project.text import read_text

AirflowConfig = dict[str, dict[str, str]]

OUR_SETTINGS = {
    ("core", "parallelism"): "parallelism",
    ("core", "dag_ignore_file_syntax"): "ignore_syntax",
    ("webserver", "base_url"): "base_url",
    ("api", "base_url"): "base_url",
}
"""Options that give one of Headwater's own settings its default."""

_READ_BY_RUNNERS = {
    "core": (
        "default_timezone",
        "dag_concurrency",
        "max_active_tasks_per_dag",
        "max_active_runs_per_dag",
        "max_consecutive_failed_dag_runs_per_dag",
        "dag_discovery_safe_mode",
        "default_task_retries",
        "default_task_retry_delay",
        "max_task_retry_delay",
        "default_task_execution_timeout",
        "default_task_weight_rule",
        "dag_run_conf_overrides_params",
        "sensitive_var_conn_names",
        "max_templated_field_length",
    ),
    "scheduler": (
        "catchup_by_default",
        "create_cron_data_intervals",
        "create_delta_data_intervals",
        "batch_asset_events",
        "ignore_first_depends_on_past_by_default",
        "partition_mapper_max_downstream_keys",
    ),
    "email": (
        "email_backend",
        "email_conn_id",
        "from_email",
        "subject_template",
        "html_content_template",
        "ssl_context",
        "default_email_on_failure",
        "default_email_on_retry",
    ),
    "logging": ("logging_level",),
    "operators": ("default_deferrable", "default_owner", "default_queue"),
    "state_store": ("default_retention_days",),
    "secrets": ("backend", "backend_kwargs"),
    "workers": ("secrets_backend", "secrets_backend_kwargs"),
    "sensors": ("default_timeout",),
    "standard": ("venv_install_method",),
    "smtp": (
        "smtp_host",
        "smtp_port",
        "smtp_starttls",
        "smtp_ssl",
        "smtp_user",
        "smtp_password",
        "smtp_mail_from",
        "smtp_timeout",
        "smtp_retry_limit",
    ),
}

_INSTEAD = {
    "sql_alchemy_conn": "Airflow's database is never opened; HEADWATER_DB names Headwater's own.",
    "dags_are_paused_at_creation": "`up --unpause` starts new DAGs unpaused.",
    "dagbag_import_timeout": "`import_timeout_seconds` limits the time of an import.",
}

_VARIABLE = re.compile(r"AIRFLOW__(.+?)__(.+)")
_POLICY = re.compile(r"^def (dag_policy|task_policy|policy|task_instance_mutation_hook)\b", re.M)


def read_airflow_config(dags_folder: Path, project_folder: Path) -> AirflowConfig:
    file = _config_file(dags_folder, project_folder)
    config = _read_file(file) if file else {}
    for name, section, option in _variables():
        config.setdefault(section, {})[option] = os.environ[name]
    return config


def ignored_findings(settings: Settings) -> list[Finding]:
    """One finding for the file, one for the environment, and one for each policy and plugin."""
    runner = settings.runner
    findings = []
    if file := _config_file(Path(runner.dags_folder), Path(runner.project_folder)):
        unused = {
            section: [option for option in options if not _is_honoured(section, option)]
            for section, options in _read_file(file).items()
        }
        names = [f"[{section}] {', '.join(each)}" for section, each in unused.items() if each]
        options = [option for each in unused.values() for option in each]
        findings += _ignored(names, options, str(file))
    variables = [(name, o) for name, section, o in _variables() if not _is_honoured(section, o)]
    findings += _ignored([name for name, _ in variables], [o for _, o in variables], None)
    return [*findings, *_policy_findings(runner.import_paths), *plugin_findings(runner)]


def _is_honoured(section: str, option: str) -> bool:
    return (section, option) in OUR_SETTINGS or option in _READ_BY_RUNNERS.get(section, ())


def _ignored(names: list[str], options: list[str], file: str | None) -> list[Finding]:
    if not names:
        return []
    advice = [text for option, text in _INSTEAD.items() if option in options]
    message = f"These Airflow options are ignored: {'; '.join(names)}."
    fix = " ".join(["Your own code can still read them from `conf`.", *advice])
    return [Finding("ignored-config", message, fix, file)]


def _policy_findings(import_paths: tuple[str, ...]) -> Iterator[Finding]:
    for folder in import_paths:
        file = Path(folder, "airflow_local_settings.py")
        if not os.access(file, os.R_OK):
            continue
        source = file.read_text("utf-8-sig", errors="replace")
        hooks = list(_POLICY.finditer(source))
        names = f" ({', '.join(hook[1] for hook in hooks)})" if hooks else ""
        yield Finding(
            "ignored-cluster-policy",
            f"airflow_local_settings.py is ignored but for a pod_mutation_hook: cluster "
            f"policies{names} are not applied.",
            "Set those values in `default_args`, or check them in a test over `DagBag`.",
            str(file),
            source.count("\n", 0, hooks[0].start()) + 1 if hooks else None,
        )


def _variables() -> Iterator[tuple[str, str, str]]:
    """Each variable's name, section and option."""
    for name in sorted(os.environ):
        if match := _VARIABLE.fullmatch(name):
            yield name, match[1].lower(), match[2].lower()


def _config_file(dags_folder: Path, project_folder: Path) -> Path | None:
    files = [f / "airflow.cfg" for f in (project_folder, project_folder / "config", dags_folder)]
    if named := os.environ.get("AIRFLOW_CONFIG"):
        files.insert(0, Path(named).expanduser())
    return next((file for file in files if file.is_file()), None)


def _read_file(file: Path) -> AirflowConfig:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(file), file.name)
    except configparser.MissingSectionHeaderError as error:
        raise InvalidError(f"{file}, line {error.lineno}: put a [section] before it.") from None
    except configparser.ParsingError as error:
        line = error.errors[0][0]
        raise InvalidError(f"{file}, line {line}: write it as `option = value`.") from None
    config: AirflowConfig = {}
    for section in parser.sections():
        options = {option: value.replace("%%", "%") for option, value in parser.items(section)}
        config.setdefault(section.lower(), {}).update(options)
    return config
