"""Stored definitions across restarts and repeated imports."""

import psutil

from headwater.app.server.fork import NAME
from tests.support.executor import is_alive

CLOCKED = "start_date=datetime.datetime(2024, 1, 1)"


def test_nothing_starts_from_a_stored_definition_that_the_environment_has_outdated(own):
    schedule = "None if os.environ.get('OFF') else [a]"
    own.write_dag("switched", schedule=schedule, before="import os")
    own.write_dag("steady")
    own.start().stop()
    for dag_id in ("switched", "steady"):
        own.command("events", "post", f"test://{dag_id}/a")
    assert own.sql("SELECT count(*) FROM dag_file WHERE basis IS NULL") == [(0,)]
    own.env["OFF"] = "1"
    up = own.start()
    own.wait_for_runs("steady", "success")
    states = "SELECT state FROM delivery WHERE dag_id = 'switched'"
    own.wait_for(lambda: own.sql(states) == [("dropped",)], "the stray event to be dropped")
    assert own.run_states("switched") == []
    assert "steady.py" not in up.output()


def test_a_moving_start_date_makes_no_new_version_but_an_edited_one_does(live):
    def schedule():
        return live.sql("SELECT schedule FROM dag WHERE dag_id = 'moving'")

    def versions_after(change):
        before = schedule()
        change()
        live.wait_for(lambda: schedule() != before, "the new start date")
        return live.sql("SELECT count(*) FROM dag_version WHERE dag_id = 'moving'")[0][0]

    moving = "default_args={'start_date': datetime.datetime.now()}"
    assert versions_after(lambda: live.write_dag("moving", more=moving)) == 1
    assert versions_after((live.dags / "moving.py").touch) == 1
    assert versions_after((live.dags / "moving.py").touch) == 1
    assert versions_after(lambda: live.write_dag("moving", more=CLOCKED)) == 2


def test_the_forked_server_is_replaced_if_it_dies_and_ends_with_its_scheduler(own):
    def forked(up):
        [server] = [p for p in psutil.Process(up.process.pid).children() if p.name() == NAME]
        return server

    up = own.start()
    forked(up).kill()
    own.wait_for(lambda: "The HTTP server ended with code -9" in up.output(), "the restart")
    own.sync()
    up.stop()
    server = forked(up := own.start())
    up.kill()
    own.wait_for(lambda: not is_alive(server.pid), "the server to end")
