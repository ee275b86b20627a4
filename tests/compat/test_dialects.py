import runpy
import sys
import tomllib

import pytest

from headwater import compat
from headwater.compat import dialects
from headwater.model.dialects import Dialect
from headwater.model.settings import RunnerSettings


@pytest.fixture
def choose(tmp_path, monkeypatch, request):
    """Writes a DAG file and its helpers, imports it, and gives the choice and the findings."""
    compat.install()
    for folder in (tmp_path, tmp_path / "site-packages", tmp_path / "team"):
        folder.mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(folder)

    def load(source, helpers=None, file="flow.py", stored=None, **settings):
        for name, text in {file: source, **(helpers or {})}.items():
            (tmp_path / name).write_text(text)
        sys.path_importer_cache.clear()
        with dialects.watch_imports() as evidence:
            runpy.run_path(str(tmp_path / file))
        known = RunnerSettings(str(tmp_path), str(tmp_path), **settings)
        return dialects.choose(file, evidence, known, stored)

    yield load
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__")):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("source", "dialect"),
    [
        ("from airflow import DAG", "2"),
        ("from airflow.sdk import DAG", "3.4"),
        ("from airflow import sdk", "3.4"),
        ("from airflow import DAG\nimport airflow.providers.standard.operators.bash", "3.4"),
        ("from headwater import DAG", "3.4"),
        ("from headwater import Asset\nfrom airflow import DAG", "2"),
        ("from airflow import DAG\ndef f():\n    from airflow.sdk import Variable", "3.4"),
        ("from airflow import DAG  # not yet airflow.sdk", "2"),
    ],
)
def test_the_guess_follows_the_imports(choose, source, dialect):
    choice, findings = choose(source)
    assert (choice.dialect, choice.pinned, findings) == (dialect, False, [])


def test_a_helper_is_evidence_for_each_file_that_uses_it(choose):
    helpers = {
        "outer_kit.py": "import inner_kit",
        "inner_kit.py": "\nfrom airflow.sdk import Asset",
    }
    for file in ("first.py", "second.py"):
        choice, _ = choose("from airflow import DAG\nimport outer_kit", helpers, file)
        assert (choice.dialect, choice.evidence) == ("3.4", "inner_kit.py:2 imports airflow.sdk")
    assert choose("from airflow import DAG", file="third.py")[0].dialect == "2"


def test_an_installed_library_counts_only_when_the_project_says_nothing(choose):
    library = {"site-packages/both_ways.py": "import airflow.sdk"}
    assert choose("from airflow import DAG\nimport both_ways", library)[0].dialect == "2"
    assert choose("import both_ways")[0].dialect == "3.4"


def test_the_stored_guess_wins_and_the_finding_gives_the_line_that_pins(choose):
    choice, [finding] = choose("import airflow.sdk", file="team/a[1].py", stored=Dialect.V2)
    assert (choice.dialect, finding.code) == ("2", "dialect-changed")
    line = dialects.pin_line("team/a[1].py", Dialect.V3_4)
    assert line in finding.fix
    by_path = tuple(tomllib.loads(line)["airflow_version"].items())
    choice, findings = choose(
        "import airflow.sdk",
        file="team/a[1].py",
        stored=Dialect.V2,
        airflow_version_by_path=by_path,
    )
    assert (choice.dialect, choice.pinned, findings) == ("3.4", True, [])


@pytest.mark.parametrize(
    ("pattern", "dialect"),
    [("team/*", "3.3"), ("team", "3.3"), ("**/team/**", "3.3"), ("other/*", "2"), ("tea", "2")],
)
def test_a_path_pattern_comes_before_the_projects_version(choose, pattern, dialect):
    choice, _ = choose(
        "import airflow.sdk",
        file="team/flow.py",
        airflow_version=Dialect.V2,
        airflow_version_by_path=((pattern, Dialect.V3_3),),
    )
    assert (choice.dialect, choice.pinned) == (dialect, True)
