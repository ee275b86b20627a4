"""Which files a start waits for, and in which order it imports them."""

import pytest

from headwater.executors import warm_parents
from headwater.model.notices import Based, Loaded, Recalling
from tests.support.executor import Driver, dag_file, is_alive

FOREVER = float("inf")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """The project after one start, and the bases that it told of."""
    with Driver(tmp_path_factory.mktemp("project")) as driver:
        driver.write("shared.py", "SIZE = 1\n")
        driver.write("a.py", dag_file("a", "import shared"))
        driver.start(watch=True)
    return driver, {told.file: told.basis for told in driver.told(Based)}


def is_awaited(first, **settings):
    """No import can have ended before the executor's first wait does."""
    with Driver(first[0].root) as driver:
        driver.start(watch=True, settle=False, **settings).listen(0)
        driver.told(Recalling)[0].reply(first[1])
        return not driver.executor.is_settled(FOREVER)


@pytest.mark.parametrize("name", ["a.py", "shared.py"])
def test_a_start_waits_for_a_file_only_if_it_or_its_helper_has_other_text(first, name):
    path = first[0].root / "dags" / name
    text = path.read_text()
    path.write_text(text + "# more\n")
    assert is_awaited(first)
    path.unlink()
    path.write_text(text)
    assert not is_awaited(first)


def test_a_start_waits_after_a_change_of_settings_or_of_release(first, monkeypatch):
    assert is_awaited(first, ignore_findings=("asset-conflict",))
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99.0")
    assert is_awaited(first)


def test_a_file_that_is_asked_for_goes_first_and_the_rest_still_load(driver):
    names = [f"d{number:03}.py" for number in range(3)]
    for name in names:
        driver.write(name, dag_file(name[:-3]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("headwater.executors.import_queue._usable_cores", lambda: 1)
        patch.setattr("headwater.executors.import_queue._SLOW_SECONDS", FOREVER)
        driver.start(watch=True, settle=False).executor.warm(names[-1])
        driver.until(lambda: len(driver.loads) == len(names))
    assert [told.load.file for told in driver.told(Loaded)] == [names[-1], *names[:-1]]


def test_a_parent_that_nothing_asks_for_is_ended(driver, monkeypatch, tmp_path):
    monkeypatch.setattr(warm_parents, "_UNASKED_SECONDS", 0.05)
    note = tmp_path / "pid"
    driver.write("a.py", dag_file("a", f"open({str(note)!r}, 'w').write(str(os.getpid()))"))
    driver.start()
    driver.until(lambda: not is_alive(int(note.read_text())))
