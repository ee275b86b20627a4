"""A DAG's params against the values given for one run."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from headwater.model.definitions import ParamDefinition
from headwater.model.errors import InvalidError


def violation(value: Any, schema: Mapping[str, Any]) -> str | None:
    """Why `value` does not fit the JSON schema, if it does not."""
    if not schema:
        return None
    # Slow to import, and most params have no schema.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(dict(schema))
        # An empty registry keeps a `$ref` from being fetched over the network.
        validator = kind(schema, format_checker=jsonschema.FormatChecker(), registry=Registry())
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except jsonschema.SchemaError as mistake:
        return f"its schema is not valid: {mistake.message}"
    except Unresolvable as mistake:
        return f"its schema refers to {mistake.ref!r}, which is not part of it"
    return None if error is None else str(error.message)


def resolve_params(
    params: Sequence[ParamDefinition], conf: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The defaults with `conf` laid over them. Keys that name no param are kept unchecked."""
    values = {param.name: param.default for param in params if param.has_default}
    values.update(conf or {})
    for param in params:
        if param.name not in values:
            raise InvalidError(
                f"Param {param.name!r} has no default. Give it a value in the run's conf."
            )
        value = values[param.name]
        if problem := violation(value, param.schema) or _not_a_moment(value, param):
            raise InvalidError(f"Param {param.name!r} is not valid: {problem}.")
    return values


def _not_a_moment(value: Any, param: ParamDefinition) -> str | None:
    """Airflow 3 does not check this format, so any default passes, and so does any ISO spelling."""
    if param.schema.get("format") != "date-time" or not isinstance(value, str):
        return None
    try:
        if value != param.default:
            datetime.fromisoformat(value.upper())
    except ValueError:
        return f"{value!r} is not a 'date-time', such as 2024-03-01T06:30:00Z"
    return None
