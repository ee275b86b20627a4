"""The types of what requests carry, bounded to what either kind of store can be asked."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from fastapi import Path
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from headwater.model.limits import MAX_URI_CHARS

MAX_ID = 2**63 - 1
MAX_COUNT = 2**31 - 1
MAX_LISTED = 1000


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("in UTC it lies outside the years 1 to 9999") from None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Text = Annotated[str, Field(max_length=MAX_URI_CHARS)]
Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
MapIndex = Annotated[int, Field(ge=-1, le=MAX_COUNT)]
Seconds = Annotated[float, Field(allow_inf_nan=False)]
IdInPath = Annotated[int, Path(ge=0, le=MAX_ID)]
CountInPath = Annotated[int, Path(ge=0, le=MAX_COUNT)]


class Body(BaseModel):
    """A JSON object. A field that it does not have is refused."""

    model_config = ConfigDict(extra="forbid")

    inert: ClassVar[Mapping[str, object]] = {}
    """Airflow's fields that Headwater does not act on, each with the value that asks for nothing.

    Generated clients send their defaults, so that value and null are let through.
    """

    @model_validator(mode="before")
    @classmethod
    def _without_inert_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name, neutral in cls.inert.items():
            if given.get(name) not in (None, neutral):
                raise ValueError(f"Headwater does not support {name}. Leave it out")
        return {name: value for name, value in given.items() if name not in cls.inert}
