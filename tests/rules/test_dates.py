from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from headwater.model.errors import InvalidError
from headwater.rules.dates import read_moment

NOW = datetime(2024, 7, 9, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-01", "2024-03-01T00:00"),
        (" 20240301 ", "2024-03-01T00:00"),
        ("2024/3/1", "2024-03-01T00:00"),
        ("2024-03-01T06:30:00Z", "2024-03-01T06:30"),
        ("2024-03-01 06:30:00 UTC", "2024-03-01T06:30"),
        ("2024-03-01 06:30+01:00", "2024-03-01T05:30"),
        ("1 March 2024", "2024-03-01T00:00"),
        ("Mar 1, 2024 6:30 PM", "2024-03-01T18:30"),
        ("05-OCT-2024", "2024-10-05T00:00"),
        ("Fri, 01 Mar 2024 06:30:00 GMT", "2024-03-01T06:30"),
        ("25/03/2024", "2024-03-25T00:00"),
        ("3/25/2024", "2024-03-25T00:00"),
        ("29.2.2024", "2024-02-29T00:00"),
        ("03/03/2024", "2024-03-03T00:00"),
        ("yesterday", "2024-07-08T00:00"),
    ],
)
def test_ordinary_spellings_are_read(text, expected):
    assert read_moment(text, NOW) == datetime.fromisoformat(f"{expected}Z")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("01/02/2024", "could be 2024-02-01 or 2024-01-02"),
        ("1.2.2024 10:00", "could be 2024-02-01 or 2024-01-02"),
        ("01/02/24", "four-digit year"),
        ("March 2024", "four-digit year, a month and a day"),
        ("06:30", "four-digit year"),
        ("2024-03-01 06:30 CST", "time zone"),
        ("2024-03-01 06:30 GMT+1", "time zone"),
        ("2024-13-01", "not a date"),
        ("2023-02-29", "not a date"),
        ("0001-01-01T00:00+05:00", "not a date"),
        ("", "not a date"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_refused(text, complaint):
    with pytest.raises(InvalidError, match=complaint):
        read_moment(text, NOW)


def test_a_time_without_an_offset_is_in_the_projects_zone():
    in_tokyo = NOW.astimezone(ZoneInfo("Asia/Tokyo"))
    assert read_moment("2024-03-01", in_tokyo) == datetime(2024, 2, 29, 15, tzinfo=UTC)
    assert read_moment("today", in_tokyo) == datetime(2024, 7, 9, 15, tzinfo=UTC)
