"""The leader's project, and a witness of the key, for parts that share no disk."""

import sqlalchemy as sa

from headwater.model.installation import ProjectFacts
from headwater.store.database import Transaction
from headwater.store.schema import installation
from headwater.store.sealed import SEALED_COLUMNS

_ROW = {"name": "this"}
_WITNESS = "Every part of an installation needs the key that sealed this."


def keep_project(tx: Transaction, facts: ProjectFacts) -> None:
    tx.upsert(installation, {**_ROW, "project": facts})


def get_project(tx: Transaction) -> ProjectFacts | None:
    facts: ProjectFacts | None = tx.execute(sa.select(installation.c.project)).scalar()
    return facts


def keep_witness(tx: Transaction) -> None:
    tx.upsert(installation, {**_ROW, "sealed_witness": tx.cipher.seal(_WITNESS)})


def get_witness(tx: Transaction) -> str | None:
    witness: str | None = tx.execute(sa.select(installation.c.sealed_witness)).scalar()
    return witness


def any_secret(tx: Transaction) -> str | None:
    """One of the users' sealed values."""
    for column in SEALED_COLUMNS:
        if isinstance(column.type, sa.Text) and column.table is not installation:
            found = tx.execute(sa.select(column).where(column.is_not(None)).limit(1)).scalar()
            if found is not None:
                return str(found)
    return None
