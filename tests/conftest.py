import os
from contextlib import closing

import pytest

from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import migrate
from tests.support.postgres import Postgres, find_programs
from tests.support.project import Project


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every needed program has been installed, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("TESTS_MAY_NOT_SKIP"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which is not allowed here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        pytest.skip("PostgreSQL is not installed: initdb was not found")
    with closing(Postgres(programs, syncs=False)) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request):
    """None for the default SQLite file."""
    if request.param == "sqlite":
        yield None
        return
    with request.getfixturevalue("postgres").passing_database() as url:
        yield url


@pytest.fixture
def database(db_url, tmp_path):
    """An empty store, on each kind of database."""
    url = db_url or f"sqlite:///{tmp_path}/headwater.db"
    with closing(Database(url, Cipher(None, tmp_path / "secret.key"))) as opened:
        migrate(opened)
        yield opened


@pytest.fixture
def project(tmp_path):
    with closing(Project(tmp_path)) as made:
        yield made


@pytest.fixture
def project_on_both(db_url, tmp_path):
    """A project, on each kind of database."""
    with closing(Project(tmp_path, db_url)) as made:
        yield made
