"""The options that the code reads, those not reported as ignored, and the manual's are one set."""

import re
from pathlib import Path

import headwater
from headwater.project.airflow_config import ignored_findings
from headwater.project.settings import load_settings

MANUAL = Path(__file__).parents[2] / "docs" / "settings.md"
READ = re.compile(r'(?:airflow_setting|airflow_flag|number)\(\s*"(\w+)",\s*"(\w+)"')


def documented():
    table = MANUAL.read_text().partition("| section | options that take effect |")[2]
    rows = re.findall(r"^\| (`.+`) \| (`.+`) \|$", table, re.MULTILINE)
    return {
        (section, option)
        for sections, options in rows
        for section in re.findall(r"`(\w+)`", sections)
        for option in re.findall(r"`(\w+)`", options)
    }


def test_what_the_code_reads_is_documented():
    sources = Path(headwater.__file__).parent.rglob("*.py")
    read = {pair for file in sources for pair in READ.findall(file.read_text())}
    assert ("smtp", "smtp_host") in read
    assert read - documented() == set()


def test_what_is_documented_is_not_called_ignored(tmp_path, monkeypatch):
    settings = load_settings(tmp_path)
    for section, option in [*documented(), ("core", "executor")]:
        monkeypatch.setenv(f"AIRFLOW__{section}__{option}".upper(), "1")
    [finding] = ignored_findings(settings)
    assert finding.message == "These Airflow options are ignored: AIRFLOW__CORE__EXECUTOR."
