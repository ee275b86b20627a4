from contextlib import closing
from itertools import product

from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.searches import Criterion, Match, Ordering, Search
from headwater.store.run_searches import find_instance_ids
from tests.support.stocked import StockedStore, day, invoke, isolate


def test_a_large_list_ordered_by_its_runs_gives_the_same_pages(db_url, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    if db_url:
        monkeypatch.setenv("HEADWATER_DB", db_url)
    store = StockedStore()
    with closing(store.database):
        for dag_id in ("one", "two"):
            store.add(DagDefinition(dag_id, "a.py", (TaskDefinition("a"), TaskDefinition("b"))))
            for number in (3, 1, 4, 2):
                store.finish(dag_id, day(number), b="failed" if number % 2 else "success")
        invoke("dags", "trigger", "one")
        filters = [
            (),
            (Criterion("state", Match.IS, "failed"),),
            (Criterion("dag_id", Match.IS, "one"),),
        ]
        searches = [
            Search(criteria, (Ordering("logical_date", descending),), 2, offset)
            for criteria, descending, offset in product(filters, (False, True), (0, 1, 3, 6, 15))
        ]
        with store.database.read() as tx:
            plain = [find_instance_ids(tx, each) for each in searches]
            monkeypatch.setattr("headwater.store.searching._MANY_ROWS", 0)
            assert [find_instance_ids(tx, each) for each in searches] == plain
        assert plain[0].total == 18
