"""Random DAG files. A DAG listens only to those before it, so every cascade ends."""

from datetime import timedelta

from msgspec.structs import replace

from headwater.model import definitions as d
from headwater.model import partitions as p
from headwater.model import timetables as t
from headwater.model.assets import (
    AllOf,
    AnyOf,
    AssetDefinition,
    ByAlias,
    ByName,
    ByUri,
    TriggerCall,
    Watcher,
)
from headwater.model.errors import InvalidError
from headwater.model.findings import LoadError
from headwater.model.loading import FileLoad
from headwater.model.options import AssetPolicy, Bound, CronTime, DagOptions
from headwater.model.states import TriggerRule
from headwater.rules.dag_options import with_dag_options
from tools.seeded_faults.timeline import START

OUTSIDE = ("in0", "in1")
KEYS = ("x", "y")
POOL = "narrow"
CLOCKS_END = START + timedelta(seconds=25)
LONGEST_WAIT_SECONDS = 6
"""No option holds anything back for longer, once the clocks have ended."""
CUSTOM_TICKS = tuple(START + timedelta(seconds=each) for each in (-4, 7, 18))

_RULES = tuple(rule for rule in TriggerRule if rule is not TriggerRule.ALL_DONE_SETUP_SUCCESS)
_MAPPERS = (
    p.SameKey(),
    p.AllowedKeys(KEYS[:1]),
    p.Rollup(p.FixedKey("all"), p.Segments(KEYS)),
    p.FanOut(p.SameKey(), p.Segments(KEYS), p.SameKey()),
    p.CustomMapper("own.Mapper"),
)


def name_of(uri):
    return f"the_{uri}"


def alias_of(uri):
    return f"via_{uri}"


class Project:
    """The files as they are on disk, and every edition that each DAG has had."""

    def __init__(self, rng, dag_count):
        self._rng = rng
        self.editions = {}
        """By the description, which is how the ledger knows a stored version."""
        self.dags = {}
        self.broken, self.removed = set(), set()
        self.has_partitions = self._maybe(0.25)
        self.assets = {uri: self._asset(uri) for uri in OUTSIDE}
        for number in range(dag_count):
            self.assets[f"out{number}"] = self._asset(f"out{number}")
            self._keep(self._dag(number, f"f{rng.randrange(2)}.py"))
        self.files = sorted({dag.file for dag in self.dags.values()})

    def present(self):
        return [file for file in self.files if file not in self.removed]

    def load(self, file):
        if file in self.broken:
            return FileLoad(file, errors=(LoadError(file, "SyntaxError"),))
        dags = tuple(dag for dag in self.dags.values() if dag.file == file)
        return FileLoad(file, dags, source=" ".join(dag.description for dag in dags))

    def edit(self, dag_id):
        """Give the DAG other tasks, another schedule or other limits."""
        old = self.dags[dag_id]
        new = self._dag(int(dag_id[1:]), old.file)
        kept = self._rng.choice((("tasks",), ("schedule",), ("tasks", "schedule")))
        self._keep(replace(new, **{name: getattr(old, name) for name in kept}))

    def _keep(self, dag):
        number = int(dag.dag_id[1:])
        assets = tuple(self.assets.values())[: len(OUTSIDE) + number + 1]
        dag = replace(dag, assets=assets, description=f"{dag.dag_id}.{len(self.editions)}")
        self.dags[dag.dag_id] = self.editions[dag.description] = dag

    def _maybe(self, probability):
        return self._rng.random() < probability

    def _sometimes(self, probability, *choices):
        return self._rng.choice(choices) if self._maybe(probability) else None

    def _span(self, probability, *seconds):
        return self._sometimes(probability, *(timedelta(seconds=each) for each in seconds))

    def _asset(self, uri):
        bounds = (Bound("rows", 1, blocking=self._maybe(0.7)),) if self._maybe(0.1) else ()
        policy = AssetPolicy(self._span(0.04, 4, 6), bounds)
        watched = uri in OUTSIDE and self._maybe(0.06)
        watchers = (Watcher("w", TriggerCall("own.Trigger", "{}")),) if watched else ()
        return AssetDefinition(uri, name_of(uri), True, watchers=watchers, policy=policy)

    def _dag(self, number, file):
        deadline = d.Deadline(d.DeadlineAnchor.QUEUED_AT, timedelta(seconds=3))
        return d.DagDefinition(
            f"d{number}",
            file,
            self._tasks(f"out{number}"),
            schedule=self._schedule(number),
            max_active_runs=self._rng.choice((1, 1, 2, 16)),
            max_active_tasks=self._rng.choice((1, 2, 16)),
            tasks_limited_per_run=self._maybe(0.3),
            max_consecutive_failed_runs=self._sometimes(0.04, 1, 2) or 0,
            run_timeout=self._span(0.06, 3, 6),
            fail_fast=self._maybe(0.06),
            deadlines=(deadline,) if self._maybe(0.05) else (),
            has_success_callback=self._maybe(0.08),
            has_failure_callback=self._maybe(0.15),
            paused_upon_creation=self._maybe(0.05),
        )

    def _tasks(self, uri):
        tasks = []
        for _ in range(self._rng.choice((1, 1, 1, 2, 2, 3, 4))):
            tasks.append(self._task(tasks))
        outlet = self._rng.choice((ByUri(uri), ByName(name_of(uri)), ByAlias(alias_of(uri))))
        for index in {len(tasks) - 1, self._rng.randrange(len(tasks))}:
            tasks[index] = replace(tasks[index], outlets=(outlet,))
        return tuple(tasks)

    def _task(self, earlier):
        upstream = tuple(task.task_id for task in earlier if self._maybe(0.6))
        widths = (d.FixedWidth(2), *map(d.ResultWidth, upstream))
        return d.TaskDefinition(
            f"t{len(earlier)}",
            upstream=upstream,
            trigger_rule=(upstream and self._sometimes(0.3, *_RULES)) or TriggerRule.ALL_SUCCESS,
            width=self._sometimes(0.15, *widths),
            inert=self._maybe(0.15),
            retries=d.Retries(self._rng.choice((0, 1, 2)), timedelta(seconds=1)),
            execution_timeout=self._span(0.08, 3),
            depends_on_past=self._maybe(0.04),
            pool=POOL if self._maybe(0.3) else d.DEFAULT_POOL,
            pool_slots=self._rng.choice((1, 1, 2)),
            priority=self._rng.choice((1, 1, 5)),
            max_active_per_dag=self._sometimes(0.2, 1),
            max_active_per_run=self._sometimes(0.4, 1),
            reports_failure=self._maybe(0.1),
        )

    def _schedule(self, number):
        listens = self._maybe(0.9 if number else 0.6)
        timetable = self._timetable() if self._maybe(0.12 if listens else 0.8) else None
        partitioned = listens and not timetable and self.has_partitions and self._maybe(0.6)
        schedule = d.Schedule(
            timetable,
            self._condition(number, depth=2) if listens else None,
            gated=bool(listens and timetable) and self._maybe(0.4),
            start_date=START - timedelta(seconds=self._rng.choice((0, 12))),
            end_date=CLOCKS_END,
            catchup_clock=self._maybe(0.6),
            catchup_events=self._maybe(0.15),
            batch=self._maybe(0.6),
            partitioning=p.Partitioning(self._rng.choice(_MAPPERS)) if partitioned else None,
            dated=not partitioned and self._maybe(0.3),
        )
        while listens and self._maybe(0.5):
            try:
                return with_dag_options(schedule, self._options())
            except InvalidError:
                continue
        return schedule

    def _timetable(self):
        step = t.Span(timedelta(seconds=self._rng.choice((10, 15))))
        return self._rng.choice(
            (
                t.DeltaInterval(step),
                t.DeltaTrigger(step),
                t.CronTrigger(("* * * * *",)),
                t.ListedDates(CUSTOM_TICKS),
                t.CustomTimetable("own.Timetable"),
                t.Once(),
            )
        )

    def _condition(self, number, depth):
        if depth and self._maybe(0.25 * depth):
            parts = tuple(self._condition(number, depth - 1) for _ in range(2))
            return self._rng.choice((AllOf, AnyOf))(parts)
        uri = self._rng.choice((*OUTSIDE, *(f"out{earlier}" for earlier in range(number))))
        if uri not in OUTSIDE and self._maybe(0.15):
            return ByAlias(alias_of(uri))
        return ByName(name_of(uri)) if self._maybe(0.2) else ByUri(uri)

    def _options(self):
        return DagOptions(
            match=self._sometimes(0.3, "extra.day", "data_date"),
            expire_after=self._span(0.2, 4, 6),
            debounce=self._span(0.35, 1, 2),
            max_wait=self._span(0.15, 3),
            max_events=self._sometimes(0.25, 1, 2, 3),
            wait_until=self._span(0.2, 3) or self._sometimes(0.06, CronTime("* * * * *")),
            count_skips=self._sometimes(0.15, True),
            on_pause=self._sometimes(0.3, "keep"),
        )
