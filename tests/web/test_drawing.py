"""Layout, and the small pure pieces that pages are drawn with."""

import random
from itertools import combinations

import pytest

from headwater.model.definitions import ParamDefinition
from headwater.web.documents import markdown, source_lines
from headwater.web.formats import prose
from headwater.web.forms import conf_from, param_field
from headwater.web.layout import lay_out


def laid_out(count, edges):
    layout = lay_out(((160, 46),) * count, tuple(edges), 44)
    assert set(layout.paths) == set(edges)
    for a, b in combinations(layout.boxes.values(), 2):
        assert abs(a.x - b.x) >= 160 or abs(a.y - b.y) >= 46, edges
    return layout


@pytest.mark.parametrize(
    "edges", [[], [(0, 0)], [(0, 1), (1, 0)], [(0, 1), (0, 1)], [(0, 1), (1, 2), (2, 0), (2, 2)]]
)
def test_cycles_and_loose_nodes_are_placed(edges):
    assert len(laid_out(4, edges).boxes) == 4


def test_no_boxes_overlap_in_random_graphs():
    chance = random.Random(1)
    for _ in range(150):
        count = chance.randint(1, 25)
        pairs = range(chance.randint(0, 5 * count))
        laid_out(count, [(chance.randrange(count), chance.randrange(count)) for _ in pairs])


@pytest.mark.parametrize(
    "edges",
    [
        [(a, b) for a in range(35) for b in range(35, 70)],
        [(n, n + 1) for n in range(249)] + [(0, n) for n in range(2, 250)],
    ],
    ids=["dense", "long"],
)
def test_a_tangle_still_flows_to_the_right(edges):
    boxes = laid_out(250, edges).boxes
    assert all(boxes[a].x < boxes[b].x for a, b in edges)


def test_docs_fetch_nothing_and_run_nothing():
    page = markdown(
        """Title
        <img src=x onerror=y> ![map](https://example.com/m.png) [go](javascript:go())

        | a |
        |--:|
        | 1 |
        """
    )
    assert '<a href="https://example.com/m.png">Image: map</a>' in page
    assert "<td>1</td>" in page
    assert not [each for each in ("<img", 'href="javascript', "style=") if each in page]


def test_source_keeps_its_line_numbers():
    lines = source_lines('\nx = """<a>\nb"""\n')
    assert [line.striptags() for line in lines] == ["", 'x = """<a>', 'b"""']


def test_a_reason_gets_local_times_but_a_run_id_does_not():
    text = prose("<b> manual__2024-03-01T07:00:00+00:00 at 2024-03-01 07:05:00 UTC: `a <b>`")
    assert text == (
        "&lt;b&gt; manual__2024-03-01T07:00:00+00:00 at "
        '<time datetime="2024-03-01T07:05:00Z">2024-03-01 07:05:00 UTC</time>: '
        "<code>a &lt;b&gt;</code>"
    )


def test_a_params_form_sends_only_what_was_changed_with_its_type():
    params = [
        ParamDefinition("rows", 10),
        ParamDefinition("code", "007"),
        ParamDefinition("dry", False),
        ParamDefinition("note", "x", schema={"type": ["null", "string"]}),
        ParamDefinition("days", [1]),
        ParamDefinition("query", "a\nb"),
    ]
    untouched = {f.name: f.initial.replace("\n", "\r\n") for f in map(param_field, params)}
    assert conf_from(untouched, params) == {}
    typed = {"rows": "25", "code": "008", "dry": "true", "note": "", "days": "[1, 2]"}
    fields = untouched | {f"param.{name}": text for name, text in typed.items()}
    assert conf_from(fields | {"conf": '{"more": 1}'}, params) == {
        "rows": 25,
        "code": "008",
        "dry": True,
        "note": None,
        "days": [1, 2],
        "more": 1,
    }
