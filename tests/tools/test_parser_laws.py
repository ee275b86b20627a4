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
    *(
        b"!!bool ",
        b"!!set ",
        b"!!omap ",
        b"!!map ",
        b"!!int ",
        b"{4294967296}",
        b"true",
        b"null",
        b"[]",
        b"{}",
    ),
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
    ("error", "refusal"),
    [(KeyError("k"), InvalidError), (UnicodeError("a library's"), ValueError)],
)
def test_another_error_than_the_parsers_own_breaks_the_law(error, refusal):
    def law(_data):
        raise error

    with pytest.raises(type(error)):
        Parser(law, (), refusal).accepts(b"")
