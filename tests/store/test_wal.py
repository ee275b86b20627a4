from contextlib import closing

import sqlalchemy as sa

from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import migrate

MB = 1024 * 1024


def test_the_wal_shrinks_again_once_a_long_reader_has_gone(tmp_path):
    def write(statement):
        with database.write() as tx:
            tx.execute(sa.text(statement))

    cipher, wal = Cipher(None, tmp_path / "secret.key"), tmp_path / "store.db-wal"
    with closing(Database(f"sqlite:///{tmp_path}/store.db", cipher)) as database:
        migrate(database)
        write("CREATE TABLE ballast (weight)")
        with database.read() as reader:
            reader.execute(sa.text("SELECT count(*) FROM ballast")).scalar()
            write(f"INSERT INTO ballast VALUES (zeroblob({12 * MB}))")
        assert wal.stat().st_size > 12 * MB
        for _ in range(2):
            write("INSERT INTO ballast VALUES (1)")
        assert wal.stat().st_size <= 8 * MB
