import collections
import itertools
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pendulum
import pytest

from headwater.sdk import macros
from headwater.sdk.context import Context
from headwater.sdk.lazy import Lazy
from headwater.sdk.notifiers import BaseNotifier
from headwater.sdk.storage import ObjectStoragePath
from headwater.sdk.templating import Templater, environment, literal, render_text

MOMENT = pendulum.datetime(2024, 3, 1, 6, 5, 4)


class Query(Templater):
    template_fields = ("sql",)
    template_ext = (".sql",)

    def __init__(self, sql):
        self.sql = sql


def rendered(value, **dag_options):
    query = Query(value)
    dag = SimpleNamespace(**dag_options)
    query.render_template_fields(Context(dag=dag, n=3, at=MOMENT, macros=macros, raw="{{ n }}"))
    return query.sql


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("keep", [False, True])
def test_text_that_is_not_compiled_gives_what_jinja_would(native, keep):
    dag = SimpleNamespace(jinja_environment_kwargs={"keep_trailing_newline": keep})
    env = environment(dag, native=native)
    for parts in itertools.product(["", "1", "[a]", "\n", "\r\n", "\r", "}}", " "], repeat=3):
        text = "".join(parts)
        assert render_text(text, {}, env) == env.from_string(text).render(), repr(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ at }}", "2024-03-01 06:05:04+00:00"),
        ("{{ at | ds }} {{ at | ds_nodash }}", "2024-03-01 20240301"),
        ("{{ at | ts }}", "2024-03-01T06:05:04+00:00"),
        (
            "{{ at | ts_nodash }} {{ at | ts_nodash_with_tz }}",
            "20240301T060504 20240301T060504+0000",
        ),
        ("{{ macros.ds_add('2024-03-01', -1) }}", "2024-02-29"),
        ("{{ macros.ds_format('2024-03-01', '%Y-%m-%d', '%d/%m') }}", "01/03"),
        ("{{ (at + macros.dateutil.relativedelta.relativedelta(months=1)) | ds }}", "2024-04-01"),
        ("{% set xs = [] %}{% do xs.append(n) %}{{ xs }}", "[3]"),
        ("{{ raw }}", "{{ n }}"),
    ],
)
def test_filters_and_macros(text, expected):
    assert rendered(text) == expected


def test_containers_keep_their_kind_and_other_values_are_left():
    point = collections.namedtuple("point", "x y")
    value = {"{{ n }}": [("{{ n }}",), {"{{ n }}"}, point("{{ n }}", 1), Path("{{ n }}")]}
    assert rendered(value) == {"{{ n }}": [("3",), {"3"}, point("3", 1), Path("{{ n }}")]}
    assert rendered([literal("{{ n }}"), literal("a.sql")]) == ["{{ n }}", "a.sql"]


def test_an_object_in_a_field_has_its_own_fields_rendered_once():
    inner = Query("{{ raw }}")
    assert [each.sql for each in rendered([inner, inner])] == ["{{ n }}", "{{ n }}"]


def test_files_are_found_beside_the_dag_and_on_its_search_path(tmp_path):
    (tmp_path / "sql").mkdir()
    (tmp_path / "day.sql").write_text("select {{ n }} {% include 'part.sql' %}\n")
    (tmp_path / "sql" / "part.sql").write_text("from {{ table() | loud }}")
    assert (
        rendered(
            "day.sql",
            folder=str(tmp_path),
            template_searchpath=[tmp_path / "sql"],
            user_defined_macros={"table": lambda: "orders"},
            user_defined_filters={"loud": str.upper},
        )
        == "select 3 from ORDERS"
    )


def test_a_missing_file_says_where_it_was_sought(tmp_path):
    with pytest.raises(jinja2.TemplateNotFound, match=f"none in {tmp_path}.*end it with a space"):
        rendered("day.sql", folder=str(tmp_path))


def test_native_rendering_gives_values():
    found = rendered(
        ["{{ [n] }}", "{{ at }}", "7", "n={{ n }}"], render_template_as_native_obj=True
    )
    assert found == [[3], MOMENT, 7, "n=3"]


@pytest.mark.parametrize("native", [False, True])
def test_an_unknown_name_fails_and_names_the_field(native):
    with pytest.raises(jinja2.UndefinedError, match="'nope' is undefined") as caught:
        rendered("{{ nope }}", render_template_as_native_obj=native)
    assert caught.value.__notes__ == ["While rendering the field 'sql' of Query."]


@pytest.mark.parametrize("native", [False, True])
def test_pythons_own_attributes_are_out_of_reach(native):
    with pytest.raises(jinja2.exceptions.SecurityError):
        rendered("{{ n.__class__.__name__ }}", render_template_as_native_obj=native)


def test_a_lazy_value_is_fetched_only_when_it_is_used():
    fetches = []
    context = Context(n=1, last=Lazy(lambda: fetches.append(1) or MOMENT), none=Lazy(lambda: None))
    passed = (lambda **kwargs: kwargs)(**context)
    assert (render_text("{{ n }}", context, environment()), fetches) == ("1", [])
    assert render_text("{{ last | ds }} {{ none is none }}", context, environment()) == (
        "2024-03-01 True"
    )
    assert (context["none"], passed["last"].year, passed["last"] <= MOMENT) == (None, 2024, True)
    assert isinstance(passed["last"], pendulum.DateTime)
    assert fetches == [1]


def test_a_notifier_called_twice_renders_afresh():
    said = []

    class Say(BaseNotifier):
        template_fields = ("text",)
        text = "{{ word }}"

        def notify(self, context):
            said.append(self.text)

    say = Say()
    say({"word": "{{ 1 + 1 }}"})
    say({"word": "b"})
    assert said == ["{{ 1 + 1 }}", "b"]


def test_an_object_storage_path_is_rendered():
    assert rendered(ObjectStoragePath("memory://shop/{{ n }}.csv")).name == "3.csv"


@pytest.mark.parametrize(
    "value", ["plain", "12", "ends\n", "a\r\nb", "<< 1 >>", ["a", "", 1, None], ("7",), {"k": 0.5}]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"render_template_as_native_obj": True},
        {"jinja_environment_kwargs": {"variable_start_string": "<<", "variable_end_string": ">>"}},
    ],
)
def test_a_plain_field_comes_out_as_it_would_through_an_environment(value, options):
    holder, dag = Templater(), SimpleNamespace(**options)
    holder.template_fields, holder.field = ("field",), value
    holder.render_template_fields({"dag": dag})
    assert holder.field == holder.render_template(value, {}, environment(dag))
    assert holder.field is not value or not isinstance(value, list | dict)
