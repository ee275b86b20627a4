import pytest

from headwater.model.definitions import ParamDefinition
from headwater.model.errors import InvalidError
from headwater.rules.params import resolve_params


def test_conf_is_laid_over_the_defaults():
    params = [ParamDefinition("a", 1), ParamDefinition("b", 2, schema={"type": "integer"})]
    assert resolve_params(params, {"b": 3, "c": 4}) == {"a": 1, "b": 3, "c": 4}


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"type": "integer"}, "1", "'1' is not of type 'integer'"),
        ({"type": "string", "format": "date"}, "2024-13-01", "is not a 'date'"),
        ({"format": "date-time"}, "2024-02-30T00:00:00Z", "is not a 'date-time'"),
        ({"format": "time"}, "25:00:00", "is not a 'time'"),
        ({"enum": ["a"]}, "b", "'b' is not one of"),
        ({"type": "whole"}, 1, "its schema is not valid"),
        ({"$ref": "other.json"}, 1, "refers to 'other.json'"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_name(schema, value, message):
    with pytest.raises(InvalidError, match=f"Param 'p' is not valid: .*{message}"):
        resolve_params([ParamDefinition("p", schema=schema)], {"p": value})


def test_a_param_without_a_default_must_be_given():
    with pytest.raises(InvalidError, match="'p' has no default"):
        resolve_params([ParamDefinition("p", has_default=False)], {})


@pytest.mark.parametrize("value", ["2024-03-01T06:30:00.25+01:00", "2024-03-01 06:30", "unset"])
def test_a_date_time_is_any_iso_spelling_or_the_default(value):
    param = ParamDefinition("p", "unset", schema={"format": "date-time"})
    assert resolve_params([param], {"p": value}) == {"p": value}
