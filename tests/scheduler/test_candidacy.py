"""Who may lead, on a clock that the tests move."""

from contextlib import suppress

import psycopg
import pytest

from headwater.model.errors import ConflictError, DeposedError, UnavailableError
from headwater.scheduler.candidacy import Candidacy
from headwater.scheduler.loop import wall_clock
from headwater.store import backends, leases, schedulers
from headwater.store.database import Database
from headwater.store.watching import ChangeWatch


class Race:
    def __init__(self, database):
        self.database, self.now = database, 0.0
        self.leader, self.standby, self.third = self.all = [
            Candidacy(database, 3.0, lambda: self.now) for _ in range(3)
        ]
        self.leader.beat()
        self.take_over(self.leader)

    def take_over(self, candidacy):
        with self.database.write() as tx:
            candidacy.claim(tx)
            leases.write_lease(tx, leases.Lease(candidacy.id, "h", 1, wall_clock(), True, "", 1))
        candidacy.leads = True

    def pass_time(self, seconds, *beating):
        for _ in range(int(seconds * 2)):
            self.now += 0.5
            for each in beating:
                each.beat()


@pytest.fixture
def race(database):
    made = Race(database)
    yield made
    for each in made.all:
        each.withdraw()


def test_a_leader_that_beats_is_left_alone(race):
    race.pass_time(10, race.leader, race.standby)
    assert not race.standby.may_lead
    with pytest.raises(ConflictError, match="leads"):
        race.take_over(race.standby)


def test_one_standby_replaces_a_silent_leader_which_then_knows_it(race):
    race.pass_time(3, race.standby, race.third)
    assert not race.standby.may_lead
    race.pass_time(0.5, race.standby, race.third)
    race.take_over(race.standby)
    with pytest.raises(ConflictError):
        race.take_over(race.third)
    with pytest.raises(DeposedError):
        race.leader.confirm()
    race.standby.confirm()


def test_a_beat_at_the_last_moment_keeps_the_lead(race):
    race.pass_time(4, race.standby)
    race.leader.confirm()
    assert race.standby.may_lead
    with pytest.raises(ConflictError):
        race.take_over(race.standby)


def test_time_in_which_the_standby_stood_still_is_not_silence(race):
    race.standby.beat()
    race.now += 600
    race.standby.beat()
    assert not race.standby.may_lead


def test_after_an_outage_the_leader_has_longer_to_come_back(race, monkeypatch):
    def away(*_):
        raise UnavailableError("away")

    race.pass_time(2.5, race.standby)
    with monkeypatch.context() as patch, suppress(UnavailableError):
        patch.setattr(schedulers, "beat", away)
        race.standby.beat()
    race.pass_time(9, race.standby)
    assert not race.standby.may_lead
    race.pass_time(2, race.standby)
    assert race.standby.may_lead


@pytest.mark.parametrize("db_url", ["postgres"], indirect=True)
def test_a_store_that_has_become_a_replica_is_waited_for(race, db_url):
    with psycopg.connect(db_url.replace("+psycopg", ""), autocommit=True) as admin:
        name = admin.info.dbname
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        others = "FROM pg_stat_activity WHERE datname = %s AND pid <> pg_backend_pid()"
        admin.execute(f"SELECT pg_terminate_backend(pid, 60000) {others}", [name])
        with suppress(UnavailableError):
            race.leader.beat()  # It finds its connection gone.
        for write in (race.leader.confirm, race.standby.beat, lambda: race.take_over(race.leader)):
            with pytest.raises(UnavailableError, match="read-only"):
                write()
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    race.leader.confirm()
    race.pass_time(1, race.leader, race.standby)
    assert race.standby.leader.id == race.leader.id


@pytest.mark.parametrize("db_url", ["postgres"], indirect=True)
def test_beats_do_not_make_pages_reload(race):
    race.standby.beat()
    watch = ChangeWatch(race.database)
    watch.has_changed()
    changes = []
    for _ in range(5):
        race.pass_time(1, race.leader, race.standby)
        changes.append(watch.has_changed())
    watch.close()
    assert not all(changes)  # The server's own upkeep may count as one.


@pytest.mark.parametrize("db_url", ["postgres"], indirect=True)
def test_a_writer_that_froze_with_the_lock_is_ended_by_one_that_waits(
    database, db_url, monkeypatch
):
    monkeypatch.setattr(backends, "STUCK_SECONDS", 1)
    other = Database(db_url, database.cipher)

    def freeze_while_another_writes():
        with database.write(), other.write() as tx:
            leases.write_lease(tx, leases.Lease("other", "h", 1, wall_clock(), True, "", 1))

    with pytest.raises(UnavailableError):
        freeze_while_another_writes()
    other.close()
    with database.read() as tx:
        assert leases.current_lease(tx).holder == "other"
