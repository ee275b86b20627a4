import json
import stat

import pytest

from tests.support.stocked import invoke, invoke_json, refusal

AWKWARD_VALUES = {
    "plain": "café = 'ok'",
    "version": "1.10",
    "negative": "-5",
    "compact": '{"a":1}',
    "lookalike": '{"value": 1}',
    "quoted": '"text"',
    "padded": " x ",
    "hash": "a #b",
    "empty": "",
}


def stored_variables():
    return {row["key"]: row["value"] for row in invoke_json("variables", "list", "--show-values")}


@pytest.mark.parametrize("file", ["v.json", "v.yaml", ".env"])
def test_variables_come_back_from_an_export_unchanged(folder, file):
    for key, value in AWKWARD_VALUES.items():
        invoke("variables", "set", key, value)
    invoke("variables", "export", file)
    for key in AWKWARD_VALUES:
        invoke("variables", "delete", key)
    invoke("variables", "import", file)
    assert stored_variables() == AWKWARD_VALUES
    assert stat.S_IMODE((folder / file).stat().st_mode) == 0o600


def test_a_value_shaped_like_a_described_one_survives_json_but_not_env(folder):
    value = json.dumps({"value": 1}, indent=2)
    invoke("variables", "set", "odd", value)
    invoke("variables", "import", "-", input=invoke("variables", "export", "-").stdout)
    assert stored_variables() == {"odd": value}
    assert "Export as JSON" in refusal("variables", "export", "v.env")


def test_a_file_that_airflow_exported_is_imported_with_airflows_values(folder):
    entries = {"n": 3, "o": {"a": [1]}, "d": {"value": "x", "description": "why"}}
    (folder / "v.json").write_bytes(json.dumps(entries).encode("utf-16"))
    invoke("variables", "import", "v.json")
    assert stored_variables() == {"d": "x", "n": "3", "o": '{\n  "a": [\n    1\n  ]\n}'}
    assert invoke_json("variables", "get", "o") == {"a": [1]}
    assert invoke_json("variables", "list")[0] == {"key": "d", "description": "why"}


def test_yaml_does_not_rewrite_what_only_looks_like_a_number(folder):
    (folder / "v.yml").write_text("zip: 01234\nv: 1.10\nat: 12:30\nday: 2024-03-01\nno: 7\n")
    invoke("variables", "import", "v.yml")
    expected = {"zip": "01234", "v": "1.10", "at": "12:30", "day": "2024-03-01", "no": "7"}
    assert stored_variables() == expected


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("v.json", '{"a": "hunter2",}', "v.json: line 1"),
        ("v.json", '{"a": "hunter2", "a": 2}', "'a' is given twice"),
        ("v.json", '{"a": "hunter2", "": 2}', "key cannot be empty"),
        ("v.json", '["hunter2"]', "one mapping"),
        ("v.yaml", "a: hunter2\nb: [", "line 2 is not valid YAML"),
        ("v.yaml", "a: hunter2\na: other", "'a' is given twice"),
        ("v.env", "a=1\nhunter2", "line 2 must be written as NAME=value"),
        ("v.env", "a=hunter2 # mine", "Put the value in quotes"),
        ("v.env", "\n", "is empty"),
        ("v.txt", "a=hunter2", "give --file-format"),
    ],
)
def test_a_bad_file_stores_nothing_and_is_not_quoted(stocked, folder, file, text, complaint):
    (folder / file).write_text(text)
    message = refusal("variables", "import", file)
    assert complaint in message
    assert "hunter2" not in message
    assert stored_variables() == {}


def test_existing_keys_are_overwritten_skipped_or_refused(folder):
    invoke("variables", "set", "a", "old")
    (folder / "v.env").write_text("# keys\r\nexport a='new' # changed\r\nb = 2\r\n")
    assert "already exists" in refusal("variables", "import", "v.env", "-a", "fail")
    invoke("variables", "import", "v.env", "-a", "skip")
    assert stored_variables() == {"a": "old", "b": "2"}
    invoke("variables", "import", "v.env")
    assert invoke("variables", "get", "a").stdout == "new\n"


def test_a_missing_variable_gives_the_default_or_the_nearest_key(folder):
    invoke("variables", "set", "region", "eu")
    assert invoke("variables", "get", "regoin", "-d", "us").stdout == "us\n"
    assert "Did you mean 'region'?" in refusal("variables", "get", "regoin")


def test_secrets_are_neither_stored_nor_listed_in_the_clear(folder):
    invoke("variables", "set", "token", "hunter2")
    invoke("connections", "add", "db", "--conn-uri", "postgres://me:hunter2@h/d?key=hunter2")
    assert not any(b"hunter2" in file.read_bytes() for file in folder.rglob("*") if file.is_file())
    assert (
        "hunter2" not in invoke("connections", "list").output + invoke("variables", "list").output
    )
    assert invoke_json("connections", "get", "db")["password"] == "hunter2"


@pytest.mark.parametrize("file", ["c.json", "c.yaml", "c.env"])
def test_connections_come_back_from_an_export_unchanged(folder, file):
    fields = [
        "--conn-type",
        "postgres",
        "--conn-host",
        "h",
        "--conn-port",
        "5",
        "--conn-schema",
        "d",
    ]
    login = ["--conn-login", "me", "--conn-password", "007 p@/#", "--conn-extra", '{"n": 1}']
    invoke("connections", "add", "db", *fields, *login)
    before = invoke_json("connections", "get", "db")
    assert "already exists" in refusal("connections", "add", "db", *fields)
    invoke("connections", "export", file)
    assert invoke_json("connections", "import", file) == {"stored": [], "skipped": ["db"]}
    invoke("connections", "delete", "db")
    invoke("connections", "import", file)
    assert invoke_json("connections", "get", "db") == before


def test_pools_are_set_exported_and_imported(folder):
    invoke("pools", "set", "api", "-1", "The API", "--include-deferred")
    invoke("pools", "export", "p.json")
    assert json.loads((folder / "p.json").read_text())["api"] == {
        "slots": -1,
        "description": "The API",
        "include_deferred": True,
    }
    invoke("pools", "delete", "api")
    invoke("pools", "import", "p.json")
    slots = {row["pool"]: row["slots"] for row in invoke_json("pools", "list")}
    assert slots == {"default_pool": 128, "api": -1}
    assert "cannot be deleted" in refusal("pools", "delete", "default_pool")
    assert "cannot have -2 slots" in refusal("pools", "set", "api", "-2")
