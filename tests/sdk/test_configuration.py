from types import SimpleNamespace

import pytest

from headwater.model.settings import RunnerSettings
from headwater.sdk import channel, locations
from headwater.sdk.configuration import conf
from headwater.sdk.exceptions import AirflowConfigException


@pytest.fixture(autouse=True)
def configured(monkeypatch):
    config = {
        "core": {"dags_folder": "/opt/airflow/dags", "default_task_retries": "3"},
        "webserver": {"base_url": "https://flows.example"},
        "shop": {"open": "True # for now", "sizes": "s, m", "tax": "0.2", "empty": ""},
    }
    settings = RunnerSettings("/shop/dags", "/shop", airflow_config=config)
    monkeypatch.setattr(channel, "_channel", SimpleNamespace(settings=settings))


def test_the_environment_beats_the_file_which_beats_the_defaults(monkeypatch):
    assert conf.getint("core", "max_active_runs_per_dag") == 16
    assert conf.getint("CORE", "DEFAULT_TASK_RETRIES") == 3
    monkeypatch.setenv("AIRFLOW__CORE__DEFAULT_TASK_RETRIES", "5")
    assert conf.getint("core", "default_task_retries") == 5


def test_values_are_converted():
    assert conf.getboolean("shop", "open") is True
    assert conf.getlist("shop", "sizes") == ["s", "m"]
    assert conf.getfloat("shop", "empty", fallback=1.5) == 1.5
    assert conf.getsection("shop") == {"open": True, "sizes": "s, m", "tax": 0.2, "empty": ""}


def test_an_option_answers_to_its_names_in_both_generations():
    assert (
        conf.get("api", "base_url") == conf.get("webserver", "base_url") == "https://flows.example"
    )


def test_folders_are_the_ones_being_run():
    assert conf.get("core", "dags_folder") == locations.DAGS_FOLDER == "/shop/dags"
    assert (locations.AIRFLOW_HOME, locations.PLUGINS_FOLDER) == ("/shop", "/shop/plugins")


def test_a_missing_or_malformed_option_is_named():
    assert conf.get("shop", "owner", fallback=None) is None
    with pytest.raises(AirflowConfigException, match="AIRFLOW__SHOP__OWNER"):
        conf.get("shop", "owner")
    with pytest.raises(AirflowConfigException, match=r"\[shop\] tax is '0.2'.*whole number"):
        conf.getint("shop", "tax")
