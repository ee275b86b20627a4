import os
import zipfile

import pytest
from msgspec.structs import replace

from headwater.project.discovery import Discovery
from tests.support.executor import settings_for

DAG = "from airflow import DAG"
TREE = ["a.py", "a_test.py", "old/b.py", "sub/a.py", "sub/old/c.py", "sub/tenant_1.py"]


def write(root, files):
    for name, text in files.items():
        path = root / "dags" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def found(root, core=None, **changes):
    settings = settings_for(root, **changes)
    runner = replace(settings.runner, airflow_config={"core": core or {}})
    return sorted(Discovery(replace(settings, runner=runner)).scan().files)


def test_safe_mode_needs_the_framework_and_a_dag_or_an_asset(tmp_path):
    files = {
        "asset.py": "from airflow.sdk import asset",
        "ours.py": "from Headwater import DAG",
        "helper.py": "def make_dag(): ...",
        "operator.py": "from airflow.models import BaseOperator",
        "notes.txt": DAG,
    }
    write(tmp_path, files)
    assert found(tmp_path) == ["asset.py", "ours.py"]
    assert len(found(tmp_path, core={"dag_discovery_safe_mode": "False"})) == 4


@pytest.mark.parametrize(
    ("syntax", "text", "ignored"),
    [
        ("glob", "*_test.py", ["a_test.py"]),
        ("glob", "old/  # both of them", ["old/b.py", "sub/old/c.py"]),
        ("glob", "/old", ["old/b.py"]),
        ("glob", "sub/*.py\n!sub/a.py", ["sub/tenant_1.py"]),
        ("glob", "**/old/**", ["old/b.py", "sub/old/c.py"]),
        ("glob", "tenant", []),
        ("regexp", "tenant_[\\d]", ["sub/tenant_1.py"]),
        ("regexp", "^a", ["a.py", "a_test.py"]),
        ("regexp", "old/", ["old/b.py", "sub/old/c.py"]),
        ("regexp", "*_test.py\n(", []),
        ("auto", "*_test.py\r\ntenant_\\d\r\n", ["a_test.py", "sub/tenant_1.py"]),
        ("auto", "\ufeff.*_test", ["a_test.py"]),
        ("auto", "tenant", ["sub/tenant_1.py"]),
        ("auto", "t*.py", ["sub/tenant_1.py"]),
        ("auto", "a_*\n", ["a_test.py"]),
        ("auto", ".*", []),
        ("auto", "*.py\n!a.py", [name for name in TREE if not name.endswith("a.py")]),
    ],
)
def test_ignore_files(tmp_path, syntax, text, ignored):
    write(tmp_path, dict.fromkeys(TREE, DAG) | {".airflowignore": text})
    assert sorted(set(TREE) - set(found(tmp_path, ignore_syntax=syntax))) == ignored


def test_a_plain_word_is_read_as_the_files_own_airflow_would(tmp_path):
    modern = "from airflow.sdk import DAG"
    files = {"dbt/model.py": modern, "dbt_new.py": modern, "dbt_old.py": DAG}
    write(tmp_path, files | {".airflowignore": "dbt"})
    assert found(tmp_path) == ["dbt_new.py"]


def test_a_nested_ignore_file_holds_only_below_itself(tmp_path):
    rules = {".airflowignore": "*_1.py", "sub/.airflowignore": "/a.py\nold/\n!tenant_1.py"}
    write(tmp_path, dict.fromkeys(TREE, DAG) | rules)
    assert found(tmp_path) == ["a.py", "a_test.py", "old/b.py", "sub/tenant_1.py"]


def test_links_are_followed_but_no_folder_is_entered_twice(tmp_path):
    write(tmp_path, {"real/a.py": DAG, "../outside/b.py": DAG, "../above.py": DAG})
    dags = tmp_path / "dags"
    (dags / "alias").symlink_to("real")
    (dags / "real" / "loop").symlink_to("..")
    (dags / "up").symlink_to("..")
    (dags / "linked").symlink_to("../outside")
    (dags / "dangling.py").symlink_to("nowhere.py")
    (dags / "itself.py").symlink_to("itself.py")
    os.mkfifo(dags / "pipe.py")
    assert found(tmp_path) == ["linked/b.py", "real/a.py"]


def test_the_home_environments_and_hidden_folders_are_passed_over(tmp_path):
    names = ["a.py", ".git/b.py", "env/pyvenv.cfg", "env/c.py", "state/d.py", ".#a.py"]
    write(tmp_path, dict.fromkeys(names, DAG))
    settings = replace(settings_for(tmp_path), home=str(tmp_path / "dags" / "state"))
    scan = Discovery(settings).scan()
    assert (list(scan.files), scan.folders) == (["a.py"], {str((tmp_path / "dags").resolve())})


def test_only_zips_that_hold_dags_are_found(tmp_path):
    write(tmp_path, {"corrupt.zip": "not a zip"})
    for name, member in {"dags.zip": "a.py", "data.zip": "a.csv"}.items():
        with zipfile.ZipFile(tmp_path / "dags" / name, "w") as archive:
            archive.writestr(member, DAG)
    assert found(tmp_path) == ["dags.zip"]


def test_a_missing_folder_has_no_files(tmp_path):
    assert found(tmp_path) == []
