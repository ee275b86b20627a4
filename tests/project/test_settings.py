import pytest

from headwater.model.dialects import Dialect
from headwater.model.errors import HeadwaterError
from headwater.project.airflow_config import ignored_findings
from headwater.project.layout import only_file
from headwater.project.settings import load_settings, remember_dags_folder
from tests.support.stocked import isolate


@pytest.fixture
def dags(tmp_path, monkeypatch):
    folder = tmp_path / "project" / "dags"
    folder.mkdir(parents=True)
    isolate(monkeypatch, tmp_path)
    return folder


def test_a_flag_beats_the_environment_which_beats_the_file_which_beats_airflow(dags, monkeypatch):
    assert load_settings(dags).parallelism == 32
    (dags.parent / "airflow.cfg").write_text("[core]\nparallelism = 5\n")
    assert load_settings(dags).parallelism == 5
    (dags.parent / "headwater.toml").write_text("parallelism = 4")
    assert load_settings(dags).parallelism == 4
    monkeypatch.setenv("HEADWATER_PARALLELISM", "3")
    assert load_settings(dags, parallelism=None).parallelism == 3
    assert load_settings(dags, parallelism="2").parallelism == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_as_windows_saves_it(dags, encoding):
    text = '# café\r\nport = 9000\r\nhome = "state"\r\n'
    (dags / "headwater.toml").write_bytes(text.encode(encoding))
    settings = load_settings(dags)
    assert (settings.port, settings.home) == (9000, str(dags / "state"))
    assert settings.db_url == f"sqlite:///{dags}/state/headwater.db"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("paralelism = 3", "'paralelism' is not a setting. Did you mean 'parallelism'?"),
        ("port = true", "port: True must be a whole number from 0 to 65535"),
        ("port = ", "is not valid TOML"),
        ("import_timeout_seconds = nan", "must be a number of seconds above 0"),
        ("airflow_version = 3", "3 must be auto, 2, 3.3"),
        ("[airflow_version]\nold.py = '2'", "Put it in quotes"),
        ("db = 'mysql://user:hunter2@host/name'", "SQLite or PostgreSQL, not 'mysql'"),
        ("db = 'sqlite:///:memory:'", "must be a file"),
    ],
)
def test_a_bad_setting_is_refused_by_file_and_name(dags, text, complaint):
    (dags / "headwater.toml").write_text(text)
    with pytest.raises(HeadwaterError) as caught:
        load_settings(dags)
    assert complaint in str(caught.value)
    assert "headwater.toml" in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_an_unknown_variable_is_refused_with_the_nearest(dags, monkeypatch):
    monkeypatch.setenv("HEADWATER_CHANNEL_FD", "7")
    monkeypatch.setenv("HEADWATER_DB", "")
    assert load_settings(dags).db_url.startswith("sqlite:")
    monkeypatch.setenv("HEADWATER_HOM", "x")
    with pytest.raises(HeadwaterError, match="Did you mean 'HEADWATER_HOME'"):
        load_settings(dags)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_airflows_database_urls_are_understood(dags, scheme):
    url = load_settings(dags, db=f"{scheme}://u:p%40@h:5/d?sslmode=require").db_url
    assert url == "postgresql+psycopg://u:p%40@h:5/d?sslmode=require"


def test_the_dialect_is_one_version_or_a_table_of_patterns(dags):
    assert load_settings(dags, airflow_version="2.10.5").runner.airflow_version is Dialect.V2
    assert load_settings(dags, airflow_version="auto").runner.airflow_version is None
    (dags / "headwater.toml").write_text('[airflow_version]\n"old/**" = 2\n"*.py" = "3.1"')
    by_path = load_settings(dags).runner.airflow_version_by_path
    assert by_path == (("old/**", Dialect.V2), ("*.py", Dialect.V3_3))


def test_one_file_belongs_to_the_dags_folder_around_it(dags):
    file = dags / "team" / "shop.py"
    file.parent.mkdir()
    file.touch()
    (dags.parent / "plugins").mkdir()
    runner = load_settings(file).runner
    assert only_file(file) == "team/shop.py"
    assert runner.import_paths == (str(dags), str(dags.parent / "plugins"), str(dags.parent))


def test_an_unrelated_parent_is_not_made_importable(dags):
    loose = dags.parent.parent / "loose"
    loose.mkdir()
    assert load_settings(loose).runner.import_paths == (str(loose),)


def test_a_command_without_a_path_finds_the_store_that_up_used(dags):
    (dags / "headwater.toml").write_text('db = "sqlite:///elsewhere.db"')
    remember_dags_folder(load_settings(dags), replace=True)
    assert load_settings(None).db_url == f"sqlite:///{dags}/elsewhere.db"


def test_airflow_options_are_honoured_or_named_once(dags, monkeypatch):
    (dags.parent / "airflow.cfg").write_text(
        "[core]\nexecutor = CeleryExecutor\ndag_ignore_file_syntax = regexp\n"
        "[database]\nsql_alchemy_conn = postgresql://airflow:hunter2@db/airflow\n"
        "[logging]\nlog_format = %%(message)s\n[webserver]\nbase_url = https://example.com/\n"
    )
    monkeypatch.setenv("AIRFLOW__CORE__DEFAULT_TIMEZONE", "Europe/Paris")
    monkeypatch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "False")
    (dags.parent / "config").mkdir()
    policy = dags.parent / "config" / "airflow_local_settings.py"
    policy.write_text("import os\n\ndef task_policy(task):\n    pass\n")

    settings = load_settings(dags)

    assert settings.db_url.startswith("sqlite:")
    assert (settings.ignore_syntax, settings.runner.base_url) == ("regexp", "https://example.com")
    assert settings.runner.airflow_config["logging"] == {"log_format": "%(message)s"}
    assert settings.runner.airflow_config["core"]["default_timezone"] == "Europe/Paris"
    in_file, in_environment, in_policy = ignored_findings(settings)
    assert in_file.message.endswith(
        ": [core] executor; [database] sql_alchemy_conn; [logging] log_format."
    )
    assert in_environment.message.endswith(": AIRFLOW__CORE__LOAD_EXAMPLES.")
    assert ("task_policy" in in_policy.message, in_policy.line) == (True, 3)
