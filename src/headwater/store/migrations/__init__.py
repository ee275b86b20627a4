"""Bringing a store to the current format, with Alembic."""

import fcntl
from pathlib import Path

import sqlalchemy as sa

from headwater.model.errors import HeadwaterError
from headwater.store.database import Database, Transaction
from headwater.store.schema import metadata

REVISIONS = ("0001",)
"""Oldest first. Listed here so that opening a current store need not import Alembic."""

VIEWS = {
    "dataset": "SELECT id, uri, extra, created_at, updated_at FROM asset",
    "dataset_event": "SELECT id, asset_id AS dataset_id, extra, source_dag_id,"
    " source_task_id, source_run_id, source_map_index, timestamp FROM asset_event",
}
"""Airflow 2's names."""

_VERSION = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def migrate(database: Database) -> None:
    """Upgrade in one transaction, under the write lock. A store that is not ours is left alone."""
    with database.read() as tx:
        if _revision(tx, database.label) == REVISIONS[-1]:
            return
    if database.sqlite_file:
        use_wal(database)
    with database.write() as tx:
        revision = _revision(tx, database.label)
        if revision is None:
            _create(tx)
        elif revision != REVISIONS[-1]:
            upgrade(tx)


def has_format(database: Database) -> bool:
    """False for an empty database."""
    with database.read() as tx:
        return _revision(tx, database.label) is not None


def create_scratch(database: Database) -> None:
    """The tables alone, without Alembic, for a store that will never be opened again."""
    with database.write() as tx:
        metadata.create_all(tx.connection, checkfirst=False)


def _create(tx: Transaction) -> None:
    """What all the revisions would give, without Alembic's 10 MB and third of a second."""
    metadata.create_all(tx.connection)
    for name, query in VIEWS.items():
        tx.execute(sa.text(f"CREATE VIEW {name} AS {query}"))
    _VERSION.create(tx.connection, checkfirst=True)
    tx.execute(_VERSION.insert(), {"version_num": REVISIONS[-1]})


def _revision(tx: Transaction, label: str) -> str | None:
    tables = set(sa.inspect(tx.connection).get_table_names())
    found: str | None = None
    if "alembic_version" in tables:
        found = tx.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()
    if found in REVISIONS or (found is None and not tables & {"dag", "dag_run"}):
        return found
    if "delivery" in tables:
        raise HeadwaterError(
            f"The store {label} has format {found}, from a newer release of Headwater; this one "
            f"knows formats up to {REVISIONS[-1]}. It was left untouched. Upgrade Headwater."
        )
    raise HeadwaterError(
        f"The database {label} belongs to another program, such as Airflow. It was left "
        "untouched. Give Headwater a database of its own."
    )


def use_wal(database: Database) -> None:
    """Changing the journal mode does not wait for other openers, so they queue on a file."""
    with open(f"{database.sqlite_file}.setup", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with database.outages(), database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")


def upgrade(tx: Transaction) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
