from contextlib import ExitStack, closing

import sqlalchemy as sa

from headwater.store.cipher import Cipher
from headwater.store.database import Database


def test_a_workers_worth_of_calls_at_once_opens_no_new_connections(postgres, tmp_path):
    def backends():
        with ExitStack() as stack:
            calls = [stack.enter_context(database.read()) for _ in range(16)]
            return {tx.execute(sa.text("SELECT pg_backend_pid()")).scalar() for tx in calls}

    with closing(Database(postgres.new_database(), Cipher(None, tmp_path / "key"))) as database:
        assert backends() == backends()


def test_a_read_leaves_prepared_statements_in_place(postgres, tmp_path):
    with closing(Database(postgres.new_database(), Cipher(None, tmp_path / "key"))) as database:
        for _ in range(10):
            with database.read() as tx:
                kept = tx.execute(sa.text("SELECT statement FROM pg_prepared_statements")).all()
    assert any("pg_prepared_statements" in statement for (statement,) in kept)
