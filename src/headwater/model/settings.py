"""Resolved settings. Paths are absolute."""

from headwater.model.base import Record
from headwater.model.dialects import Dialect
from headwater.model.peers import Peer


class RunnerSettings(Record, frozen=True):
    """All that user code's side is told. It holds no credentials of Headwater's own."""

    dags_folder: str
    project_folder: str
    """`AIRFLOW_HOME` for user code: where `include/` and `plugins/` are."""
    import_paths: tuple[str, ...] = ()
    """What goes on `sys.path`."""
    airflow_version: Dialect | None = None
    airflow_version_by_path: tuple[tuple[str, Dialect], ...] = ()
    """Glob patterns relative to the DAGs folder; the first match wins."""
    airflow_config: dict[str, dict[str, str]] = {}  # noqa: RUF012
    """`airflow.cfg` with `AIRFLOW__SECTION__KEY` laid over it; names in lower case."""
    base_url: str = "http://127.0.0.1:8080"
    cache_folder: str = ""
    """Where virtual environments of tasks are kept."""
    has_workers: bool = False


class Settings(Record, frozen=True):
    home: str
    db_url: str
    runner: RunnerSettings
    port: int = 8080
    host: str = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()
    """Names that the server answers to, besides those of `host` and `base_url`."""
    trusted_proxies: tuple[str, ...] = ()
    """Addresses and networks whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed."""
    tls_certificate: str | None = None
    tls_key: str | None = None
    log_format: str = "text"
    openlineage_url: str | None = None
    openlineage_namespace: str = "default"
    openlineage_api_key: str | None = None
    admin_password: str | None = None
    secret_key: str | None = None
    """Encrypts Variables and Connections. By default a key file in the home is used."""
    unpause: bool = False
    """New DAGs start unpaused unless they say otherwise."""
    parallelism: int = 32
    takeover_seconds: float = 3.0
    """How long this scheduler, as the leader, may be silent before a standby takes over."""
    import_timeout_seconds: float = 30.0
    reuse_processes: tuple[str, ...] = ()
    """Globs for `dag_id` or `dag_id.task_id`: the tasks that may share a process."""
    max_warm_parents: int = 32
    max_warm_memory_mb: int = 2048
    max_task_memory_mb: int | None = None
    """None is most of the machine's. For this and the next two, 0 is no limit."""
    max_task_log_mb: int = 1024
    max_task_processes: int = 2000
    ignore_syntax: str = "auto"
    """Of `.airflowignore`: `glob`, `regexp`, or `auto` to tell from each line."""
    ignore_findings: tuple[str, ...] = ()
    """Each is `code`, `code:dag_id` or `code:file`."""
    start_method: str = "auto"
    """Of task processes: `fork`, `spawn`, or `auto` for fork on Linux and spawn elsewhere."""
    alerts: tuple[str, ...] = ()
    """Apprise URLs, for the assets that name none of their own."""
    peers: tuple[Peer, ...] = ()
    broker_url: str | None = None
    """With it, tasks run on Celery workers."""
    server_url: tuple[str, ...] = ()
    """The servers that a worker reports to."""
    worker_timeout_seconds: int = 30
    """An attempt whose worker is silent for this long is lost."""
