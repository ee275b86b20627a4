"""What every table is declared with."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column

from headwater.store.columns import Id

metadata = sa.MetaData()


def serial_id() -> Column[int]:
    return Column("id", Id, primary_key=True)


def required(name: str, kind: Any, *more: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=False)
