"""DAGs built in a test, as the scheduler would be told of them."""

import tomllib

from headwater.model.dialects import DialectChoice
from headwater.model.loading import FileLoad
from headwater.rules.sections import apply_sections, sections_of
from headwater.sdk import findings
from headwater.sdk.describe import describe


def load_of(*dags, toml=""):
    load = FileLoad(
        "dags.py",
        tuple(describe(dag, "dags.py", DialectChoice()) for dag in dags),
        options={dag.dag_id: dag.when_options for dag in dags},
    )
    findings.take()
    return apply_sections(load, sections_of(tomllib.loads(toml)))
