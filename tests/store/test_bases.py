"""A stored basis stands only while the Variables and Connections that it names do."""

from datetime import UTC, datetime

from headwater.model.findings import LoadError
from headwater.model.loading import Basis
from headwater.model.secrets import Connection, Variable
from headwater.store import bases, dags, secrets

BASES = {
    "plain.py": Basis(("/plain.py",), "digest"),
    "variable.py": Basis((), "", variables=("size",)),
    "missing.py": Basis((), "", variables=("absent",)),
    "listing.py": Basis((), "", prefixes=("tenant_",)),
    "connection.py": Basis((), "", connections=("lake",)),
}


def test_each_change_voids_only_the_basis_that_read_it(database):
    now = datetime.now(UTC)
    broken = dags.FileState("plain.py", (LoadError("plain.py", "No."),), (), now)
    changes = {
        "variable.py": (secrets.put_variable, Variable("size", "2")),
        "missing.py": (secrets.put_variable, Variable("absent", "")),
        "listing.py": (secrets.put_variable, Variable("tenant_b", "")),
        "connection.py": (secrets.delete_connection, "lake"),
        "plain.py": (dags.record_file, broken),
    }
    with database.write() as tx:
        secrets.put_variable(tx, Variable("size", "1"))
        secrets.put_variable(tx, Variable("tenant_a", ""))
        secrets.put_connection(tx, Connection("lake"))
        for file, basis in BASES.items():
            dags.record_file(tx, dags.FileState(file, (), (), now))
            bases.keep_basis(tx, file, basis)
        standing = dict(BASES)
        for file, (change, argument) in changes.items():
            assert bases.standing_bases(tx) == standing
            change(tx, argument)
            del standing[file]
        assert bases.standing_bases(tx) == {}
