"""Keeping parts on several machines in agreement: on the project's settings, and on the key."""

from msgspec.structs import replace

from headwater.model.errors import HeadwaterError, UnavailableError
from headwater.model.installation import ProjectFacts
from headwater.model.settings import Settings
from headwater.store import installation
from headwater.store.database import Database, Transaction

_SHARED_OPTIONS = ("default_timezone", "sensitive_var_conn_names")
"""Of Airflow's [core]. Its other options may hold passwords, and a server reads none of them."""


def publish_project(tx: Transaction, settings: Settings) -> None:
    core = settings.runner.airflow_config.get("core", {})
    shared = {"core": {option: core[option] for option in _SHARED_OPTIONS if option in core}}
    runner = replace(settings.runner, airflow_config=shared)
    installation.keep_project(tx, ProjectFacts(runner, settings.ignore_findings))


def with_leaders_project(tx: Transaction, own: Settings) -> Settings:
    """A server's settings, with the project as the latest leader has it."""
    if (facts := installation.get_project(tx)) is None:
        return own
    mine = own.runner
    core = mine.airflow_config.get("core", {}) | facts.runner.airflow_config["core"]
    runner = replace(
        facts.runner,
        airflow_config=mine.airflow_config | {"core": core},
        base_url=mine.base_url,
        cache_folder=mine.cache_folder,
    )
    return replace(own, runner=runner, ignore_findings=facts.ignore_findings)


def key_problem(database: Database) -> str | None:
    """The first part to start makes the key. Any other is told here if it lacks that one."""
    with database.read() as tx:
        witness = installation.get_witness(tx)
        sample = installation.any_secret(tx) or witness
    if witness is None and sample is None:
        with database.write() as tx:
            if (sample := installation.get_witness(tx)) is None:
                installation.keep_witness(tx)
                return None
    try:
        database.cipher.unseal(sample or "")
    except UnavailableError:
        raise
    except HeadwaterError:
        return (
            "This machine lacks the key of the store's secrets, so Variables, Connections and "
            "alert URLs cannot be used here. Give every part the same HEADWATER_SECRET_KEY, or "
            "copy secret.key from the home of the part that started first. Then restart this one."
        )
    if witness is None:
        with database.write() as tx:
            installation.keep_witness(tx)
    return None
