from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.freshness import Freshness, FreshnessState
from headwater.model.runs import Pool
from headwater.model.states import RunState, TaskState
from headwater.store import pools, runs, tasks
from headwater.store.freshness import keep_freshness
from tests.support.callers import ORDERS, site_in
from tests.support.stocked import invoke


def test_late_assets_and_held_slots_are_measured_without_a_scheduler(tmp_path, db_url):
    due = datetime(2024, 3, 1, tzinfo=UTC)
    with site_in(tmp_path, db_url=db_url) as site:
        heavy = TaskDefinition("load", pool="db", pool_slots=3)
        site.store.add(DagDefinition("shop", "s.py", tasks=(heavy,)))
        invoke("dags", "trigger", "shop", "-r", "one")
        site.post_event(headers=site.bearers["poster"])
        with site.store.database.write() as tx:
            pools.put_pool(tx, Pool("db", -1))
            keep_freshness(tx, ORDERS, Freshness(timedelta(1), due, FreshnessState.LATE, due, due))
            run = runs.find_run(tx, "shop", "one")
            runs.move_run(tx, run, replace(run, state=RunState.RUNNING))
            [old] = tasks.list_instances(tx, run.id)
            for state in (TaskState.SCHEDULED, TaskState.QUEUED):
                tasks.move_instances(tx, [(old, old := replace(old, state=state))])
        lines = site.client.get("/metrics", headers=site.bearers["viewer"]).text.splitlines()
    assert {
        "headwater_scheduler_healthy 0.0",
        f'headwater_asset_late{{uri="{ORDERS}"}} 1.0',
        'headwater_pending_deliveries{dag_id="finance"} 1.0',
        'headwater_pool_slots{pool="db"} +Inf',
        'headwater_pool_slots_used{pool="db"} 3.0',
        'headwater_runs{state="running"} 1.0',
        "headwater_slots_used 1.0",
    } <= set(lines)
