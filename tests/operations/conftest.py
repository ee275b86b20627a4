import shutil
from contextlib import ExitStack, closing

import pytest

from headwater.operations.verify import verify_promises
from headwater.store.copying import copy_tables
from tests.support.history import History
from tests.support.lived import KEY, Lived, opened
from tests.support.stocked import isolate


@pytest.fixture
def history(monkeypatch, tmp_path):
    """Call it with DAGs. Whatever the test does, the store must pass its audit afterwards."""
    isolate(monkeypatch, tmp_path)
    played = []
    with ExitStack() as stack:

        def begin(*dags):
            played.append(stack.enter_context(closing(History(dags))))
            return played[-1]

        yield begin
        for each in played:
            with each.database.read() as tx:
                assert verify_promises(tx).breaches == ()


@pytest.fixture
def home(monkeypatch, tmp_path):
    """The default home, with the key of the lived store."""
    isolate(monkeypatch, tmp_path)
    monkeypatch.setenv("HEADWATER_SECRET_KEY", KEY)
    return tmp_path / ".headwater"


@pytest.fixture(scope="session")
def lived_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lived")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, folder)
        monkeypatch.setenv("HEADWATER_SECRET_KEY", KEY)
        with closing(Lived()) as lived:
            list(lived.steps())
            with lived.database.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(folder / "lived.db"),))
    return folder / "lived.db"


@pytest.fixture
def lived_file(lived_original, home):
    home.mkdir()
    return shutil.copy(lived_original, home / "headwater.db")


@pytest.fixture
def lived_url(lived_file, db_url):
    """The lived store, on each kind of database."""
    url = f"sqlite:///{lived_file}"
    if db_url:
        with opened(url) as old, opened(db_url) as new, old.read() as source, new.write() as target:
            copy_tables(source, target)
    return db_url or url
