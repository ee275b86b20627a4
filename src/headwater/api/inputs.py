"""The types of what requests carry, bounded to what either kind of store can be asked."""

import functools
from collections.abc import KeysView, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from fastapi import Path
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from headwater.model.limits import MAX_URI_CHARS
from headwater.rules.payloads import parse_json
from headwater.rules.suggestions import did_you_mean

MAX_ID = 2**63 - 1
MAX_COUNT = 2**31 - 1
MAX_LISTED = 1000


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("in UTC it lies outside the years 1 to 9999") from None


def _within_reach(moment: datetime) -> datetime:
    """Timetables step back and forth from a run's date, and need room to."""
    if not 1000 <= moment.year <= 9000:
        raise ValueError("the year must be from 1000 to 9000")
    return moment


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
RunDate = Annotated[Moment, AfterValidator(_within_reach)]
Text = Annotated[str, Field(max_length=MAX_URI_CHARS)]
Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
MapIndex = Annotated[int, Field(ge=-1, le=MAX_COUNT)]
Seconds = Annotated[float, Field(allow_inf_nan=False)]
IdInPath = Annotated[int, Path(ge=0, le=MAX_ID)]
MapIndexInPath = Annotated[int, Path(ge=-1, le=MAX_COUNT)]
CountInPath = Annotated[int, Path(ge=0, le=MAX_COUNT)]
Inert = Mapping[str, object]


class Body(BaseModel):
    """A JSON object. A field that it does not have is refused."""

    model_config = ConfigDict(extra="forbid")

    inert: ClassVar[Inert] = {}
    """Airflow's fields that Headwater does not act on, each with the value that asks for nothing.

    Generated clients send their defaults, so that value and null are let through.
    """

    @model_validator(mode="before")
    @classmethod
    def _with_known_fields_only(cls, given: Any) -> Any:
        if isinstance(given, bytes):
            # FastAPI parses only what is labelled JSON, and curl's default label is a form's.
            given = parse_json(given, "The body")
        if not isinstance(given, dict):
            raise ValueError("it must be a JSON object")
        for name, neutral in cls.inert.items():
            if given.get(name) not in (None, neutral):
                raise ValueError(f"Headwater does not support {name}. Leave it out")
        known = _field_names(cls)
        if given.keys() <= known:
            return given
        for name in given.keys() - known - cls.inert.keys():
            fix = did_you_mean(name, known, otherwise=f"Its fields are {', '.join(known)}")
            raise ValueError(f"it has no field {name[:100]!r}.{fix}")
        return {name: value for name, value in given.items() if name in known}


@functools.cache
def _field_names(kind: type[Body]) -> KeysView[str]:
    return dict.fromkeys(field.alias or name for name, field in kind.model_fields.items()).keys()
