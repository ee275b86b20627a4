import sqlite3
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from headwater.model.errors import HeadwaterError
from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import REVISIONS, has_format, migrate, upgrade
from headwater.store.schema import metadata


def opened(url, tmp_path):
    url = url or f"sqlite:///{tmp_path}/headwater.db"
    return closing(Database(url, Cipher(None, tmp_path / "secret.key")))


def layout(tx):
    """What Alembic's comparison leaves out."""
    context, found = MigrationContext.configure(tx.connection), sa.inspect(tx.connection)
    assert context.get_current_revision() == REVISIONS[-1]
    assert compare_metadata(context, metadata) == []
    views = {name: found.get_view_definition(name) for name in found.get_view_names()}
    keys = {
        name: each["constrained_columns"] for name, each in found.get_multi_pk_constraint().items()
    }
    return views, keys, found.get_multi_check_constraints()


def test_the_migrations_give_what_a_new_store_is_made_with(db_url, tmp_path):
    with opened(db_url, tmp_path) as database:
        with database.write() as tx:
            upgrade(tx)
            migrated = layout(tx)
            tx.connection.rollback()
        assert not has_format(database)
        migrate(database)
        with database.read() as tx:
            assert layout(tx) == migrated


def test_many_may_open_a_new_store_at_once(db_url, tmp_path):
    done = []

    def open_it():
        with opened(db_url, tmp_path) as database:
            migrate(database)
            with database.read() as tx:
                done.append(tx.execute(sa.text("SELECT count(*) FROM dataset_event")).scalar())

    threads = [threading.Thread(target=open_it) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert done == [0] * 4


def test_a_store_from_a_newer_release_is_refused_untouched(database):
    with database.write() as tx:
        tx.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(HeadwaterError, match="format 9999, from a newer release"):
        migrate(database)
    with database.read() as tx:
        assert tx.execute(sa.text("SELECT version_num FROM alembic_version")).scalar() == "9999"


def test_a_database_of_airflow_is_refused_untouched(tmp_path):
    file = tmp_path / "headwater.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(
            "CREATE TABLE dag_run (id); CREATE TABLE alembic_version (version_num)"
        )
    before = file.read_bytes()
    with opened(None, tmp_path) as database, pytest.raises(HeadwaterError, match="another program"):
        migrate(database)
    assert file.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "headwater.db").write_text("not a database, though long enough to be one" * 10)
    with opened(None, tmp_path) as database, pytest.raises(HeadwaterError, match="cannot be read"):
        migrate(database)
