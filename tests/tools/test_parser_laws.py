"""Every parser keeps its law on seeded mutations of good input. `make fuzz` tries many more."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.model.errors import InvalidError
from tools.fuzz.parsers import PARSERS, Parser

AWKWARD = [
    *(each.encode() for each in "\0\n\r\t \"'#$%&*+,-./:=?@[\\]{}~09eEZ²٣İ\ufeff\u2028😀"),
    *(b"", b"\xff", b"\\u0000", b"\\ud800", b"%00", b"%ff", b"://", b"nan", b"inf", b"1e999"),
    *(b"9" * 20, b"9" * 5000, b"[" * 2000, b"(" * 2000, b"0.000001", b"0001", b"9999"),
    *(b"!!bool ", b"!!set ", b"!!omap ", b"!!map ", b"!!int "),
    *(b"{4294967296}", b"true", b"null", b"[]", b"{}"),
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(AWKWARD)), min_size=1, max_size=3
)


def edited(example, edits):
    data = example.encode()
    for where, cut, piece in edits:
        start = round(where * len(data))
        data = data[:start] + piece + data[start + cut :]
    return data


@pytest.mark.parametrize("name", PARSERS)
def test_the_examples_are_accepted(name):
    assert all(PARSERS[name].accepts(example.encode()) for example in PARSERS[name].examples)


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_soundly_or_refused_with_a_reason(name):
    parser, verdicts = PARSERS[name], set()

    @settings(max_examples=200, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(parser.examples), EDITS)
    def keeps_its_law(example, edits):
        verdicts.add(parser.accepts(edited(example, edits)))

    keeps_its_law()
    # An ignore file is never refused: a line that is not valid ignores nothing.
    assert verdicts == ({True} if name == "ignore_file" else {True, False})


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("moment", b"2024-03-01 06:30 MSK", "time zone could mean several offsets"),
        ("moment", b"2024-03-01T06:3" + b"9" * 40, "is not a date"),
        ("setting", b"home=~nobody-at-all/state", "no such user"),
        ("setting", b"db=sqlite:///\xff.db", "not valid Unicode"),
        ("settings_file", b'home = "\\u0000"', "NUL"),
        ("settings_file", b"port = " + b"9" * 5000, "too long"),
        ("connection", b"ftp://host:" + b"9" * 5000, "not a number up to 65535"),
        ("connection", b'{"host": "\\ud800"}', "not valid Unicode"),
        ("yaml_table", b"a: !!map 1", "not the mapping that it says"),
        ("yaml_table", b"a: " + b"[" * 101 + b"]" * 101, "nested too deeply"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_rare_input_is_refused_by_its_cause(name, data, cause):
    with pytest.raises(InvalidError, match=cause):
        PARSERS[name].law(data)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("duration", b"10m0.000078s"),
        ("connection", b"http://host/?__extra__="),
        ("yaml_table", b"a: !!bool maybe\nb: !!set {c}"),
        ("ignore_file", b"a{4294967296}\n" + b"(" * 2000),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_rare_input_is_read(name, data):
    assert PARSERS[name].accepts(data)


@pytest.mark.parametrize(
    ("error", "refusal"),
    [(KeyError("k"), InvalidError), (UnicodeError("a library's"), ValueError)],
)
def test_another_error_than_the_parsers_own_breaks_the_law(error, refusal):
    def law(_data):
        raise error

    with pytest.raises(type(error)):
        Parser(law, (), refusal).accepts(b"")
