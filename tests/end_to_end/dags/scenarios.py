"""The DAGs of the end-to-end tests, built from either generation's classes.

A DAG's id ends in the generation: `dated_2`, `dated_3`. Each scenario has assets of its own,
`test://dated_2/a` and so on, so that the tests can share one scheduler in any order.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pendulum
from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.timetables.events import EventsTimetable
from airflow.timetables.trigger import CronTriggerTimetable
from evidence import consume, events_in, note

MARCH_1 = datetime(2024, 3, 1, tzinfo=UTC)
MARCH_5 = datetime(2024, 3, 5, tzinfo=UTC)
NEW_YEAR = datetime(2024, 1, 1, tzinfo=UTC)
WIDTH = 8


def yearly():
    return CronTriggerTimetable("0 0 1 1 *", timezone="UTC")


def nothing(*_):
    pass


def fail():
    raise AirflowFailException("told to fail")


def skip():
    raise AirflowSkipException("told to skip")


def note_arguments(text, **context):
    note(context, text=text)


def note_mappings(**context):
    names = [n for n in ("triggering_asset_events", "triggering_dataset_events") if n in context]
    mappings = {
        name: {
            f"str {key}" if isinstance(key, str) else f"asset {key.uri}": [
                event.extra["label"] for event in events
            ]
            for key, events in context[name].items()
        }
        for name in names
    }
    sources = [event.source_dag_run for event in events_in(context)]
    note(context, **mappings, source_runs=[run and run.run_id for run in sources])


@dataclass
class Scenarios:
    suffix: str
    DAG: Any
    Asset: Any
    Metadata: Any
    Python: Any
    Empty: Any
    Trigger: Any
    or_time: Any
    events_name: str

    def define(self):
        self.events()
        self.extras()
        self.names()
        self.conditions()
        self.batches()
        self.clocks()
        self.dates()
        self.pauses()
        self.outside()

    def assets(self, name):
        return [self.Asset(f"test://{name}_{self.suffix}/{letter}") for letter in "abc"]

    def dag(self, name, schedule=None, **more):
        more = {"start_date": NEW_YEAR, "catchup": False} | more
        return self.DAG(f"{name}_{self.suffix}", schedule=schedule, **more)

    def task(self, task_id, body=nothing, **more):
        return self.Python(task_id=task_id, python_callable=body, **more)

    def consumer(self, name, condition=lambda a, b, c: [a], **more):
        with self.dag(name, condition(*self.assets(name)), **more):
            self.task("consume", consume)

    def events(self):
        for name in ("early", "cleared", "marked", "mapped"):
            self.consumer(name)
        with self.dag("early_producer"):
            self.task("make", outlets=self.assets("early")[:1]) >> self.task("linger", consume)
        with self.dag("cleared_producer"):
            self.task("make", outlets=self.assets("cleared")[:1])
        with self.dag("marked_producer"):
            self.task("make", fail, outlets=self.assets("marked")[:1])
        with self.dag("mapped_producer"):
            self.Python.partial(
                task_id="make", python_callable=consume, outlets=self.assets("mapped")[:1]
            ).expand(op_kwargs=[{"number": number} for number in range(WIDTH)])
        self.consumer("outcomes", lambda a, b, c: a | b | c)
        a, b, c = self.assets("outcomes")
        with self.dag("outcomes_producer"):
            self.Empty(task_id="empty", outlets=[a])
            self.task("fail", fail, outlets=[b])
            self.task("skip", skip, outlets=[c])

    def extras(self):
        a, b, c = self.assets("extras")
        metadata = self.Metadata

        def by_yield():
            yield metadata(a, {"rows": 3, "names": ["é", None]})

        def by_parameter(outlet_events):
            outlet_events[b].extra = {"rows": 4}

        def by_keyword(*, outlet_events):
            outlet_events[c].extra = {"rows": 5}

        with self.dag("extras_producer"):
            self.task("by_yield", by_yield, outlets=[a])
            self.task("by_parameter", by_parameter, outlets=[b])
            self.task("by_keyword", by_keyword, outlets=[c])
        self.consumer("extras", lambda a, b, c: [a, b, c])
        with self.dag("mappings", self.assets("mappings")[:2]):
            self.task("consume", note_mappings)

    def names(self):
        with self.dag("spelled_producer"):
            self.task("make", outlets=[self.Asset(f"FOO://Host/{self.suffix}/Key/?b=2&a=1")])
        for name, key in (("spelled_alike", "Key"), ("spelled_apart", "key")):
            with self.dag(name, [self.Asset(f"foo://Host/{self.suffix}/{key}?a=1&b=2")]):
                self.task("consume", consume)
        with self.dag("crossing_producer"):
            self.task("make", outlets=[self.Asset(f"test://crossing/from_{self.suffix}")])
        with self.dag("crossing", [self.Asset(f"test://crossing/from_{n}") for n in "23"]):
            self.task("consume", consume)

    def conditions(self):
        for name in ("many", "many_second", "many_third"):
            self.consumer(name, lambda *_: self.assets("many")[:1])
        self.consumer("listed", lambda a, b, c: [a, b])
        self.consumer("both", lambda a, b, c: a & b)
        self.consumer("either", lambda a, b, c: a | b)
        self.consumer("one_or_two", lambda a, b, c: a | (b & c))
        self.consumer("either_and", lambda a, b, c: (a | b) & c)
        self.consumer("half", lambda a, b, c: a & b)
        self.consumer("pairs", lambda a, b, c: a & b)

    def batches(self):
        alone = {"max_active_runs": 1}
        self.consumer("busy_one", **alone)
        self.consumer("busy_or", lambda a, b, c: a | b, **alone)
        self.consumer("busy_and", lambda a, b, c: a & b, **alone)
        no_ticks = EventsTimetable([pendulum.datetime(2200, 1, 1)])
        self.consumer("busy_or_time", lambda a, b, c: self.or_time(no_ticks, a | b), **alone)
        self.consumer("fates", **alone)
        self.consumer("fates_paused", lambda *_: self.assets("fates")[:1])
        self.consumer("overlapping", max_active_runs=3)
        self.consumer("stream", max_active_runs=2)
        self.consumer("dependent", default_args={"depends_on_past": True})

    def clocks(self):
        ticking = {"catchup": True, "max_active_runs": 1, "is_paused_upon_creation": True}
        self.consumer("or_time", lambda a, b, c: self.or_time(yearly(), a & b), **ticking)
        self.consumer(
            "or_time_dependent",
            lambda a, b, c: self.or_time(yearly(), [a]),
            default_args={"depends_on_past": True},
            **ticking,
        )

    def dates(self):
        a, b, _ = self.assets("spanning")
        once = {"catchup": True, "is_paused_upon_creation": True}
        for name, day, outlet in (("first", MARCH_1, a), ("fifth", MARCH_5, b)):
            with self.dag(f"daily_{name}", "@daily", start_date=day, end_date=day, **once):
                self.task("make", consume, outlets=[outlet])
        self.consumer("dated", lambda *_: [a])
        self.consumer("spanning", lambda a, b, c: [a, b])
        self.consumer("undated")
        first = f"({self.events_name}.values() | first | first)"
        with self.dag("templated", [a]):
            text = "{{ " + first + ".source_dag_run.logical_date }}"
            self.task("consume", note_arguments, op_kwargs={"text": text})
        with self.dag("needs_date", self.assets("needs_date")[:1]):
            self.task("by_template", note_arguments, op_kwargs={"text": "{{ ds }}"})
            self.task("by_parameter", lambda logical_date: None)
        with self.dag("parent"):
            self.Trigger(task_id="start", trigger_dag_id=f"child_{self.suffix}")
        self.consumer("child", lambda *_: None)

    def pauses(self):
        self.consumer("paused", max_active_runs=1)
        self.consumer("paused_catchup", max_active_runs=1, catchup=True)
        with self.dag("paused_midway", self.assets("paused_midway")[:1]):
            self.task("first", consume) >> self.task("second")

    def outside(self):
        for name in ("barrier", "posted", "refused", "queried", "commanded"):
            self.consumer(name)
        with self.dag("queried_producer"):
            self.task("make", outlets=self.assets("queried")[:1])
