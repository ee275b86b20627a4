"""How events are gathered into runs: the real scheduler and store, on a virtual clock."""

import itertools
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pendulum
import pytest
import sqlalchemy as sa

from headwater import (
    DAG,
    Asset,
    AssetAndTimeSchedule,
    AssetOrTimeSchedule,
    BashOperator,
    CronTriggerTimetable,
    FanOutMapper,
    IdentityMapper,
    PartitionedAssetTimetable,
    SegmentWindow,
    When,
)
from headwater.app.simulation import Simulation
from headwater.model.assets import ByUri
from headwater.model.cues import Cue
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome
from headwater.model.queries import GetRuns
from headwater.operations import pause
from headwater.operations.explain import explain_dag
from headwater.project.settings import load_settings
from headwater.rules.option_values import read_duration
from headwater.scheduler import intake
from headwater.store import deliveries, listeners, runs
from headwater.store import events as stored_events
from tests.support.described import load_of
from tests.support.stocked import isolate

MONDAY = datetime(2024, 3, 4, tzinfo=UTC)
SEVEN = CronTriggerTimetable("0 7 * * *", timezone="UTC")
a, b, c, d = map(Asset, "abcd")


def dag(dag_id, schedule, *outlets, **more):
    with DAG(dag_id, schedule=schedule, auto_register=False, **more) as made:
        for number, outlet in enumerate(outlets or [None]):
            BashOperator(task_id=f"t{number}", bash_command="", outlets=outlet and [outlet])
    return made


class Play:
    """A label such as `a4` is an event on asset `a` for 4 March; `a4'` is a second one."""

    def __init__(self, dags):
        load = load_of(*dags)
        assert load.errors == ()
        self.simulation = Simulation(load_settings(None), [load], MONDAY, lambda _: None)
        self.database = self.simulation.database

    def send(self, labels, gap="2m", **details):
        for label in labels.split():
            number = label[1:].rstrip("'")
            day = {"data_date": date(2024, 3, int(number))} if number else {}
            self.simulation.post(
                NewEvent(ByUri(label[0]), **{"extra": {"label": label}, **day, **details})
            )
            self.wait(gap)

    def wait(self, length):
        self.simulation.advance_to(self.simulation.now + read_duration(length))

    def until(self, day, hour):
        self.simulation.advance_to(datetime(2024, 3, day, hour, tzinfo=UTC))

    def runs(self, dag_id):
        with self.database.read() as tx:
            found = sorted(runs.search_runs(tx, GetRuns(dag_id)), key=lambda run: run.id)
            return [(run, deliveries.triggering_events(tx, run.id)) for run in found]

    def batches(self, dag_id):
        """Such as `a4 b4`, or `a4 -b` for a run that went without `b`."""
        return [
            " ".join(
                [e.extra.get("label") or f"{e.asset.uri}{e.data_date.day}" for e in events]
                + [f"-{uri}" for uri in run.missing_assets]
            )
            for run, events in self.runs(dag_id)
        ]

    def starts(self, dag_id):
        return [f"{run.start_date:%d %H:%M:%S}" for run, _ in self.runs(dag_id)]

    def dropped(self, dag_id):
        """How many, by reason."""
        query = sa.text("SELECT reason FROM delivery WHERE dag_id = :d AND state = 'dropped'")
        with self.database.read() as tx:
            return Counter(tx.execute(query, {"d": dag_id}).scalars())


@pytest.fixture
def play(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    plays = []

    def begin(*dags):
        plays.append(Play(dags))
        return plays[-1]

    yield begin
    for each in plays:
        each.simulation.close()


def test_a_daily_run_that_ends_the_next_day_is_still_for_its_own_day(play):
    """Field report 55489. The day is the DAG's own zone's, and is passed down a chain."""
    tokyo = pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo")
    shop = play(
        dag("daily", "@daily", a, start_date=tokyo),
        dag("lagged", "@daily", c, start_date=tokyo, data_date_offset="-1d"),
        dag("middle", [a], b, data_date_offset="-9d"),
        dag("last", b | c),
    )
    shop.simulation.stage.add_cue(Cue("daily", takes=timedelta(hours=36)))
    shop.until(6, 4)
    assert shop.batches("last") == ["c4", "c5", "b5"]
    assert shop.starts("last")[-1] == "06 03:01:00"


def test_a_day_waits_for_its_own_inputs(play):
    """Field report 45187: on day 4 `b` fails, and on day 5 it comes first."""
    shop = play(dag("plain", a & b), dag("matched", When(a & b, match="data_date")))
    shop.send("a4 b5")
    assert shop.batches("matched") == []
    shop.send("a5 b4 b5' a")
    assert shop.batches("plain")[0] == "a4 b5"
    assert shop.batches("matched") == ["b5 a5", "a4 b4", "a5 b5'"]
    assert shop.dropped("matched") == {"the DAG matches on data_date, and the event has none": 1}


def test_a_correction_is_not_overtaken_by_the_run_that_it_corrects(play):
    shop = play(dag("matched", When(a & b, match="data_date")))
    shop.simulation.stage.add_cue(Cue("matched", takes=timedelta(hours=1)))
    shop.send("a4 b4 a4' b4' a5 b5")
    assert shop.batches("matched") == ["a4 b4", "a5 b5"]
    why = explain_dag(shop.database, "matched", shop.simulation.now, data_date=date(2024, 3, 4))
    assert "for data_date 2024-03-04, it waits for its earlier run to end" in why.reason.lower()
    assert why.causes[0].code == "earlier_run"
    shop.wait("1h")
    assert shop.batches("matched")[2:] == ["a4' b4'"]
    assert shop.starts("matched")[2] == "04 01:02:00"


def test_a_value_of_extra_matches_however_it_was_encoded(play):
    shop = play(dag("d", When(a & b, match="extra.shop.id")))
    for asset, extra in [("a", {"shop": {"id": 7}}), ("a", {"shop": 7}), ("b", {"shop.id": "7"})]:
        shop.send(asset, extra=extra | {"label": asset})
    assert [run.match_value for run, _ in shop.runs("d")] == ["7"]
    assert sum(shop.dropped("d").values()) == 1


def test_a_tick_lets_through_every_value_that_is_ready(play):
    gated = When(AssetAndTimeSchedule(timetable=SEVEN, assets=a & b), match="data_date")
    shop = play(dag("d", gated, max_active_runs=1))
    shop.send("a1 b2 a2 b1 a3")
    shop.until(4, 8)
    shop.send("b3")
    assert shop.batches("d") == ["a1 b1", "b2 a2"]
    shop.until(5, 8)
    assert shop.starts("d") == ["04 07:00:00", "04 07:01:00", "05 07:00:00"]
    assert [run.data_date.day for run, _ in shop.runs("d")] == [1, 2, 3]


def test_an_event_expires_even_while_no_run_can_start(play):
    shop = play(dag("d", When(a & b, expire_after="1h"), max_active_runs=1))
    shop.simulation.stage.add_cue(Cue("d", takes=timedelta(hours=3)))
    shop.send("a1 b1 a2 b2")
    shop.wait("5h")
    assert shop.batches("d") == ["a1 b1"]
    assert shop.dropped("d") == {"it expired after waiting for 1h": 2}


def test_a_burst_ends_at_a_lull_at_the_longest_wait_or_when_it_is_full(play):
    shop = play(
        dag("quiet", When([a], debounce="90s")),
        dag("bounded", When([a], debounce="90s", max_wait="150s")),
        dag("full", When([a], debounce="90s", max_events=2)),
        dag("both", When(a & b, debounce="90s")),
    )
    shop.send("b1", gap="1h")
    shop.send("a1 a2 a3 a4 a5", gap="1m")
    shop.wait("1h")
    assert (shop.batches("quiet"), shop.starts("quiet")) == (["a1 a2 a3 a4 a5"], ["04 01:05:30"])
    assert shop.batches("bounded") == ["a1 a2 a3", "a4 a5"]
    assert shop.batches("full") == ["a1 a2", "a3 a4", "a5"]
    assert shop.batches("both") == ["b1 a1 a2 a3 a4 a5"]


def test_a_backlog_is_cut_into_runs_that_each_meet_the_condition(play):
    shop = play(
        dag("pairs", When(a & b, batch=False)),
        dag("capped", When(a & b, max_events=3)),
        dag("either", When((a & d) | (b & c), max_events=2)),
    )
    shop.send("a1 a2 a3 a4 b1 b2 c1")
    assert shop.batches("pairs") == ["a1 b1", "a2 b2"]
    assert shop.batches("capped") == ["a1 a2 b1", "a3 a4 b2"]
    assert shop.batches("either") == ["b1 c1"]


def test_a_cron_deadline_gives_one_run_a_round(play):
    either = AssetOrTimeSchedule(timetable=SEVEN, assets=a & b)
    dates = {"start_date": datetime(2024, 3, 6), "end_date": datetime(2024, 3, 7)}
    shop = play(
        dag("twice", either),
        dag("once", When(either, wait_until="0 7 * * *")),
        dag("bounded", When([c], wait_until="07:00"), **dates),
    )
    shop.send("a4 b4")
    shop.until(4, 23)
    assert shop.batches("twice") == ["a4 b4", ""]
    shop.send("a5")
    shop.until(5, 8)
    shop.send("b5")
    shop.until(7, 8)
    assert shop.batches("once") == ["a4 b4", "a5 -b", "b5 -a", "-a -b"]
    assert shop.starts("once")[1:] == ["05 07:00:00", "06 07:00:00", "07 07:00:00"]
    assert shop.starts("bounded") == ["06 07:00:00"]


def test_a_late_input_waits_for_the_next_round_or_corrects_its_value(play):
    shop = play(
        dag("rounds", When(a & b, wait_until="1h")),
        dag("matched", When(a & b, wait_until="1h", match="data_date")),
    )
    shop.send("a4 b4 a5", gap="2h")
    assert shop.batches("rounds") == ["a4 -b", "b4 a5"]
    assert shop.batches("matched") == ["a4 -b", "a4 b4", "a5 -b"]
    assert shop.starts("matched") == ["04 01:00:00", "04 02:00:00", "04 05:00:00"]


def test_each_partition_has_its_own_deadline_and_its_own_lulls(play):
    timetable = PartitionedAssetTimetable(a & b)
    shop = play(
        dag("timed", When(timetable, wait_until="@hourly")),
        dag("counting", When(timetable, count_skips=True)),
    )
    shop.send("a1", partition_key="eu", version="1")
    shop.send("b1", partition_key="eu", version="1")
    shop.send("b2", partition_key="us", version="1", gap="1h")
    shop.send("b3", partition_key="eu", version="1")
    shop.send("a3", partition_key="eu", version="2")
    assert shop.batches("timed") == ["a1 b1", "b2 -a"]
    assert shop.batches("counting") == ["a1 b1", "a3"]


def test_a_skipped_input_counts_only_where_asked_and_if_no_other_task_makes_it(play):
    """Field report 72639."""
    shop = play(
        dag("skipper", "@daily", a, b, c, c, start_date=MONDAY + timedelta(hours=1)),
        dag("plain", a & b),
        dag("counting", When(a & b, count_skips=True)),
        dag("matched", When(a & b, count_skips=True, match="data_date")),
        dag("branched", When(a & c, count_skips=True)),
    )
    for task in ("t1", "t2"):
        shop.simulation.stage.add_cue(Cue(f"skipper.{task}", outcome=Outcome.SKIPPED))
    shop.simulation.stage.add_cue(Cue("skipper.t3", takes=timedelta(hours=1)))
    shop.until(6, 2)
    assert shop.batches("plain") == []
    assert "skipped" in repr(explain_dag(shop.database, "plain", shop.simulation.now))
    assert shop.batches("counting") == shop.batches("matched") == ["a5", "a6"]
    assert shop.batches("branched") == ["a5 c5", "a6 c6"]


def test_a_version_is_compared_within_the_matched_value(play):
    shop = play(dag("plain", [a]), dag("matched", When([a], match="data_date")))
    shop.send("a1 a2 a1'", version="same")
    shop.send("a1''", version="new")
    assert shop.batches("plain") == ["a1", "a1''"]
    assert shop.batches("matched") == ["a1", "a2", "a1''"]


def test_no_run_is_owed_for_a_deadline_during_a_pause(play):
    shop = play(dag("d", When(a & b, wait_until="07:00", on_pause="keep")))
    with shop.database.write() as tx:
        pause.pause_dag(tx, "d")
    shop.send("a4", gap="36h")
    with shop.database.write() as tx:
        now = shop.simulation.now
        pause.apply_unpause(tx, pause.plan_unpause(tx, "d", None, now), now)
    shop.until(6, 8)
    assert (shop.batches("d"), shop.starts("d")) == (["a4 -b"], ["06 07:00:00"])


def test_an_event_does_not_cost_a_read_of_all_that_waits(play, monkeypatch):
    shop = play(dag("m", When(a & b, match="extra.n")), dag("d", When([a], debounce="1m")))
    read, decode = [], deliveries.event_from
    monkeypatch.setattr(deliveries, "event_from", lambda row: read.append(row) or decode(row))
    for n in range(40):
        shop.send("a1", gap="1ms", extra={"n": n})
    assert len(read) <= 2 * 40
    shop.send("b1", extra={"n": 7})
    assert [len(events) for name in "md" for _, events in shop.runs(name)] == [2, 40]


def test_a_partition_does_not_cost_a_read_of_the_others(play, monkeypatch):
    shop = play(dag("p", PartitionedAssetTimetable(a & b)))
    read, decode = [], deliveries.event_from
    monkeypatch.setattr(deliveries, "event_from", lambda row: read.append(row) or decode(row))
    for n in range(1, 21):
        shop.send(f"a{n}", gap="1ms", partition_key=f"k{n}")
    assert len(read) <= 2 * 20
    shop.send("b7", partition_key="k7")
    assert shop.batches("p") == ["a7 b7"]


def test_a_backlog_is_read_one_run_at_a_time(play, monkeypatch):
    shop = play(dag("cut", When([a], max_events=3), max_active_runs=1))
    lengths, read = [], deliveries.pending_deliveries
    monkeypatch.setattr(
        deliveries, "pending_deliveries", lambda *x: lengths.append(len(got := read(*x))) or got
    )
    shop.send("a1 a2 a3 a4 a5 a6 a7 a8", gap="1ms")
    shop.wait("1d")
    assert shop.batches("cut") == ["a1", "a2 a3 a4", "a5 a6 a7", "a8"]
    assert max(lengths) == 3


def test_strays_in_a_backlog_take_no_room_in_a_run(play):
    shop = play(dag("cut", When([a], max_events=3), max_active_runs=1), dag("other", [b]))
    shop.send("a1 b1", gap="1ms")
    with shop.database.write() as tx:
        [listener] = listeners.listeners_of(tx, [ByUri("a")])
        stray = stored_events.get_recorded(tx, 2).event
        listeners.redeliver(tx, stray, listener, shop.simulation.now)
    shop.send("a2 a3 a4", gap="1ms")
    shop.wait("1d")
    assert shop.batches("cut") == ["a1", "a2 a3 a4"]
    assert shop.dropped("cut").total() == 1


def test_a_delivery_that_was_fanned_out_late_expires_by_its_arrival(play):
    def to(*keys):
        return FanOutMapper(
            upstream_mapper=IdentityMapper(),
            window=SegmentWindow(keys),
            downstream_mapper=IdentityMapper(),
        )

    timetable = PartitionedAssetTimetable(
        a & b & c, partition_mapper_config={a: to("eu", "us"), b: to("us")}
    )
    shop = play(dag("p", When(timetable, expire_after="1h", on_pause="keep")))
    with shop.database.write() as tx:
        pause.pause_dag(tx, "p")
    shop.send("a1 b1", gap="20m", partition_key="all")
    with shop.database.write() as tx:
        now = shop.simulation.now
        pause.apply_unpause(tx, pause.plan_unpause(tx, "p", None, now), now)
    shop.wait("25m")
    shop.send("c1", partition_key="us")
    assert shop.batches("p") == []
    assert shop.dropped("p").total() == 2


def test_a_long_list_reads_the_same_as_a_short_one(play, monkeypatch):
    shop = play(dag("maker", [c], a), dag("waiting", When((a | b) & d)))
    shop.send("b1 c1 b2 c2 b3", gap="1h")

    def read():
        with shop.database.read() as tx:
            pending = deliveries.pending_deliveries(tx, "waiting")
            return pending, stored_events.list_recorded(tx, range(1, 9))

    short = read()
    assert [each.event.source_run is None for each in short[0]] == [True, False, True, False, True]
    monkeypatch.setattr(deliveries, "LONG_LIST", 1)
    monkeypatch.setattr(stored_events, "LONG_LIST", 1)
    assert read() == short


CONDITIONS = {
    "all": (lambda x, y, z: x & y & z, lambda come: come == {"x", "y", "z"}),
    "mixed": (lambda x, y, z: x & (y | z), lambda come: "x" in come and len(come) > 1),
    "any": (lambda x, y, z: x | y | z, bool),
}
EXTRAS = [{}, {"debounce": "3m"}, {"max_events": 3}, {"debounce": "3m", "max_events": 4}]


def test_with_match_every_arrival_order_runs_the_same_values_on_the_latest_events(play):
    chance = random.Random(4)
    sent = [(name, day) for name in "xyz" for day in range(1, 5) if chance.random() < 0.8]
    sent += chance.choices(sent, k=5)
    cases = list(itertools.product(CONDITIONS, EXTRAS, (1, 16)))
    shop = play(
        *(
            dag(
                f"d{n}",
                When(
                    CONDITIONS[kind][0](*(Asset(f"{name}{n}") for name in "xyz")),
                    match="data_date",
                    **options,
                ),
                max_active_runs=limit,
            )
            for n, (kind, options, limit) in enumerate(cases)
        )
    )
    latest = {}
    for turn in zip(*(chance.sample(sent, len(sent)) for _ in cases), strict=True):
        for n, (name, day) in enumerate(turn):
            new = NewEvent(ByUri(f"{name}{n}"), data_date=date(2024, 3, day))
            latest[n, day, name] = shop.simulation.post(new).event.id
        shop.wait(chance.choice(["1ms", "10s", "5m"]))
    shop.wait("1d")
    for n, (kind, *_) in enumerate(cases):
        come = {day: {name for name, each in sent if each == day} for _, day in sent}
        last = {run.data_date.day: events for run, events in shop.runs(f"d{n}")}
        assert last.keys() == {day for day in come if CONDITIONS[kind][1](come[day])}, cases[n]
        for day, events in last.items():
            assert {latest[n, day, name] for name in come[day]} <= {e.id for e in events}, cases[n]


def random_options(chance):
    choices = {
        "match": ["data_date"],
        "expire_after": ["2h"],
        "debounce": ["3m"],
        "max_events": [3],
        "wait_until": ["1h", "0 */6 * * *"],
        "count_skips": [True],
    }
    return {key: chance.choice(values) for key, values in choices.items() if chance.random() < 0.4}


def test_every_delivery_is_accounted_for(play):
    chance = random.Random(7)
    cases = [(chance.choice(list(CONDITIONS)), random_options(chance)) for _ in range(24)]
    shop = play(
        *(
            dag(
                f"d{n}",
                When(CONDITIONS[kind][0](*map(Asset, "xyz")), **options),
                max_active_runs=chance.choice([1, 16]),
            )
            for n, (kind, options) in enumerate(cases)
        )
    )
    for _ in range(30):
        label = chance.choice("xxyz") + chance.choice(["1", "2", "3", ""])
        gap = chance.choice(["1ms", "1ms", "1m", "3h"])
        shop.send(label, gap, version=chance.choice([None, "1", "1", "2"]))
    shop.wait("7h")
    query = sa.text("SELECT dag_id, event_id, state, dag_run_id FROM delivery ORDER BY id")
    with shop.database.read() as tx:
        rows = tx.execute(query).all()
    for n, (kind, options) in enumerate(cases):
        own = [row for row in rows if row.dag_id == f"d{n}"]
        counts = Counter(row.event_id for row in own)
        assert counts.keys() == set(range(1, 31))
        assert "match" in options or set(counts.values()) == {1}
        made = shop.runs(f"d{n}")
        taken = {(run.id, event.id) for run, events in made for event in events}
        assert taken == {(row.dag_run_id, row.event_id) for row in own if row.state == "consumed"}
        for run, events in made:
            assert "match" in options or len(events) <= options.get("max_events", 30)
            lacking = {"wait_until", "count_skips"} & options.keys()
            assert lacking or CONDITIONS[kind][1]({e.asset.uri for e in events}), cases[n]
            assert "match" not in options or len(run.data_dates) == 1
        with shop.database.read() as tx:
            waiting = {}
            for each in deliveries.pending_deliveries(tx, f"d{n}"):
                value = each.event.data_date if "match" in options else None
                waiting.setdefault(value, set()).add(each.event.asset.uri)
        assert not any(map(CONDITIONS[kind][1], waiting.values())), cases[n]
        assert not (waiting and "expire_after" in options), cases[n]
        assert not (waiting and {"match", "wait_until"} <= options.keys()), cases[n]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"debounce": "1m"},
        {"expire_after": "1d"},
        {"max_events": 9},
        {"wait_until": "1d"},
        {"count_skips": True},
    ],
)
def test_a_stream_on_one_input_does_not_have_its_queue_read_for_each_event(play, options):
    played, read = play(dag("both", When(a & b, **options))), []
    played.send("a1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intake, "sort_deliveries", lambda *_: read.append(1) or [])
        played.send("a2 a3")
    played.send("b1 a4 b2")
    assert not read
    assert played.batches("both") == ["a1 a2 a3 b1", "a4 b2"]
