"""Things that Airflow has and Headwater lacks: how they are reported, and how they fail."""

import inspect
from typing import Any, NamedTuple, NoReturn

from headwater.sdk import findings


class UnsupportedError(NotImplementedError):
    """Code used a part of Airflow that Headwater does not have."""


class Gap(NamedTuple):
    code: str
    cause: str
    way_round: str

    def report(self, name: str) -> None:
        findings.report(self.code, f"{name} will fail if it is used: {self.cause}.", self.way_round)

    def refusal(self, name: str) -> str:
        return f"{name} is not supported: {self.cause}. {self.way_round}"

    def refuse(self, name: str) -> NoReturn:
        raise UnsupportedError(self.refusal(name))


ORM = Gap(
    "orm",
    "task code has no access to Airflow's database sessions and models",
    "Use ti, dag_run, Variable and Connection, the headwater command, or plain SQL on the "
    "tables dag_run, task_instance, asset and asset_event.",
)


_COLUMN_EXPRESSIONS = ("asc", "desc", "in_", "is_", "is_not", "isnot", "like", "not_in")
"""These only build a filter, and it is the query that fails."""


class StandIn(type):
    """Takes the place of a missing class, function or object.

    It can be imported, put in annotations, subclassed and asked for attributes, which is all that
    most files do while they load. Calling it fails with the way round.
    """

    _name: str
    _gap: Gap

    @classmethod
    def of(cls, name: str, gap: Gap) -> "StandIn":
        return cls(name.rpartition(".")[2], (), {"_name": name, "_gap": gap})

    def __call__(cls, *args: object, **kwargs: object) -> "StandIn":
        if cls._gap is not ORM or cls.__name__ not in _COLUMN_EXPRESSIONS:
            cls._gap.refuse(cls._name)
        return cls

    def __getattr__(cls, attribute: str) -> "StandIn":
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return StandIn.of(f"{cls._name}.{attribute}", cls._gap)

    def __getitem__(cls, parameters: object) -> "StandIn":
        return cls

    def __iter__(cls) -> NoReturn:
        cls._gap.refuse(cls._name)

    def __repr__(cls) -> str:
        return f"<{cls._name}, which Headwater does not have>"


_OTHER_COLUMNS = (
    "external_trigger",
    "id",
    "key",
    "map_index",
    "run_after",
    "run_type",
    "state",
    "timestamp",
)


class OrmColumns(type):
    """For classes that are also tables in Airflow: `DagRun.execution_date` names a column there."""

    def __getattribute__(cls, name: str) -> Any:
        if name.endswith(("_date", "_id", "_at")) or name in _OTHER_COLUMNS:
            defined = inspect.getattr_static(cls, name, None)
            if defined is None or isinstance(defined, property):
                ORM.report(f"The column {cls.__name__}.{name}")
                return StandIn.of(f"{cls.__name__}.{name}", ORM)
        return super().__getattribute__(name)
