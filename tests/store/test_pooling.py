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
