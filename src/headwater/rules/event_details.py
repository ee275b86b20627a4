"""Reading the data date and the version that a sender gives an event."""

from collections.abc import Collection
from datetime import date

from msgspec.structs import replace

from headwater.model.errors import InvalidError
from headwater.model.events import NewEvent
from headwater.model.options import DATA_DATE, VERSION
from headwater.rules.payloads import check_name


def read_data_date(value: object) -> date | None:
    """A time counts as the day that it is written with, whatever its offset. None is not given."""
    if value is None:
        return None
    if isinstance(value, date):
        # Subclasses, such as datetime and pendulum's, cannot be encoded as a day.
        return date(value.year, value.month, value.day)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InvalidError(
            f'The data_date {value!r:.80} is not a date. Write it like "2024-03-01".'
        )
    from headwater.rules.dates import read_day  # Its parser is slow to import.

    try:
        return read_day(str(value))
    except InvalidError as error:
        raise InvalidError(f"The data_date {error}") from None


def read_version(value: object) -> str | None:
    """None is not given."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InvalidError(f"The version {value!r:.80} must be text or a whole number.")
    check_name(text := f"{value}", "The version")
    return text


def with_details_from_extra(event: NewEvent, keys: Collection[str]) -> NewEvent:
    """For an asset with `from_extra`. What the sender gave outright stands."""
    if DATA_DATE in keys and event.data_date is None:
        event = replace(event, data_date=read_data_date(event.extra.get(DATA_DATE)))
    if VERSION in keys and event.version is None:
        event = replace(event, version=read_version(event.extra.get(VERSION)))
    return event
