"""What really happened, kept outside the product, and held against every commit.

It knows the DAGs as they were generated, what user code was given and what it reported, and what
users were told. It calls none of Headwater's rules.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from headwater.model import jobs
from headwater.model.errors import HeadwaterError
from headwater.model.queries import Triggered
from tools.seeded_faults import delivery_promises, limit_promises, task_promises
from tools.seeded_faults.timeline import Violation


@dataclass
class Attempt:
    """One that really ran user code."""

    process: object
    job: jobs.RunTask
    began_at_seconds: float
    report: jobs.TaskReport | None = None
    committed: bool = False


@dataclass
class Commit:
    """What one transaction has done so far."""

    party: object
    by_user: bool
    new_runs: list = field(default_factory=list)
    new_events: list = field(default_factory=list)
    succeeded: list = field(default_factory=list)
    admitted: list = field(default_factory=list)
    successful_runs: list = field(default_factory=list)
    scheduled: list = field(default_factory=list)


class Ledger:
    def __init__(self, world):
        self.world, self.time = world, world.time
        self.leader = None
        self.last_change_seconds = 0.0
        # The store's rows, as last committed.
        self.versions, self.dags, self.uris, self.pools, self.backfills = {}, {}, {}, {}, {}
        self.runs, self.instances, self.events, self.deliveries, self.xcoms = {}, {}, {}, {}, {}
        self.holding = {}
        """The instances that are queued or running."""
        self.instances_of = defaultdict(dict)
        self.deliveries_of = defaultdict(dict)
        """By event."""
        self.taken_by = defaultdict(list)
        """By run, its deliveries."""
        # What was seen from outside.
        self.attempts = {}
        """By instance id and attempt number."""
        self.started = set()
        """Those that a commit has marked as running."""
        self.tries = Counter()
        """By instance, since a user last changed it."""
        self.first_given = {}
        self.labels = {}
        self.replays = Counter()
        self.callbacks = set()
        self.carried = set()
        """The deliveries that a correction made of events which an earlier run took."""

    def definition_of(self, dag_run_id):
        return self.versions[self.runs[dag_run_id].version_id]

    def latest(self, dag_id):
        return self.versions[self.dags[dag_id].version_id]

    def is_loaded(self, definition):
        dag = self.dags.get(definition.dag_id)
        return bool(dag) and dag.status == "loaded" and self.versions[dag.version_id] is definition

    def task_of(self, instance):
        return self.definition_of(instance.dag_run_id).tasks[int(instance.task_id[1:])]

    def name(self, instance):
        index = "" if instance.map_index < 0 else f"[{instance.map_index}]"
        return f"{instance.task_id}{index} of run {instance.dag_run_id}"

    def audit(self, party, rows):
        if not rows:
            return
        commit = Commit(party, by_user=party is self.world.users)
        if getattr(party, "starting", False):
            self._take_over(party)
        if party not in (self.leader, self.world.users, self.world.server):
            raise Violation(
                "fenced", f"{party} wrote to {rows[0][0]} after {self.leader} took over"
            )
        for table, row in rows:
            if table != "lease":
                self.last_change_seconds = self.time.seconds
                getattr(self, f"_on_{table}")(commit, row)
        limit_promises.check_commit(self, commit)
        task_promises.check_commit(self, commit)
        delivery_promises.check_commit(self, commit)

    def _take_over(self, new):
        old, self.leader = self.leader, new
        self.time.note(new, "takes the lease")
        if old is None or old is new or not old.alive:
            return
        self.time.fault("lease runs out, and another scheduler takes over", old)
        # One that was not there for an outage cannot know of it.
        came_late = any(start < new.born_at < end + 5 for start, end in self.world.outages)
        if not (old.frozen or old.missed_a_beat or came_late):
            raise Violation("no false loss", f"{new} deposed {old}, which was well")

    def _on_dag_version(self, commit, row):
        self.versions[row.id] = self.world.project.editions[row.edition]

    def _on_dag(self, commit, row):
        if self.dags.get(row.dag_id) != row:
            state = f"{row.status}, paused" if row.is_paused else row.status
            edition = self.versions[row.version_id].description
            self.time.note(commit.party, "  DAG {}: {}", edition, state)
        self.dags[row.dag_id] = row

    def _on_asset(self, commit, row):
        self.uris[row.id] = row.uri

    def _on_slot_pool(self, commit, row):
        self.pools[row.pool] = row

    def _on_backfill(self, commit, row):
        self.backfills[row.id] = row

    def _on_xcom(self, commit, row):
        self.xcoms[row.task_instance_id] = row.value

    def _on_dag_run(self, commit, row):
        self.time.note(commit.party, "  run {0.id} ({0.dag_id} {0.run_id}): {0.state}", row)
        old, self.runs[row.id] = self.runs.get(row.id), row
        if old is None:
            self.time.count("runs")
            commit.new_runs.append(row)
        if row.state == "running" and (old is None or old.state != "running"):
            limit_promises.check_run_start(self, row)
        elif row.state == "success" and not commit.by_user:
            commit.successful_runs.append(row)

    def _on_task_instance(self, commit, row):
        old = self.instances.get(row.id)
        if self.time.trace is not None and (old or row.state):
            template = "  {0}: {1.state} (try {1.try_number}, attempt {1.attempt}) {2}"
            self.time.note(commit.party, template, self.name(row), row, row.reason or "")
        self.instances[row.id] = self.instances_of[row.dag_run_id][row.id] = row
        if row.state not in ("queued", "running"):
            self.holding.pop(row.id, None)
        else:
            before, self.holding[row.id] = self.holding.get(row.id), row
            if before is None or before.attempt != row.attempt:
                commit.admitted.append(row)
        task_promises.check_move(self, commit, old, row)

    def _on_asset_event(self, commit, row):
        self.time.note(
            commit.party, "  event {0.id} on {1}: {0.extra}", row, self.uris[row.asset_id]
        )
        self.time.count("events")
        if row.id in self.events:
            raise Violation("atomic", f"event {row.id} was changed")
        label = row.label or json.loads(row.extra).get("payload", {}).get("Idempotency-Key")
        if label and self.labels.setdefault(label, row.id) != row.id:
            raise Violation("exactly once", f"#{label} was recorded twice")
        self.events[row.id] = row
        commit.new_events.append((row, delivery_promises.listeners(self, row)))

    def _on_delivery(self, commit, row):
        template = "  delivery {0.id} of event {0.event_id} to {0.dag_id}: {0.state} {1}"
        self.time.note(commit.party, template, row, row.reason or row.dag_run_id or "")
        old = self.deliveries.get(row.id)
        self.deliveries[row.id] = self.deliveries_of[row.event_id][row.id] = row
        delivery_promises.check_move(self, commit, old, row)

    def task_began(self, process, job):
        instance = job.instance
        self.time.count("attempts")
        self.time.note(process, "runs {}, attempt {}", self.name(instance), instance.attempt)
        task_promises.check_beginning(self, process, job)
        self.attempts[instance.id, instance.attempt] = Attempt(process, job, self.time.seconds)
        limit_promises.check_processes(self, process)

    def job_began(self, process, job):
        self.time.note(process, "is given {}", type(job).__name__)
        if isinstance(job, jobs.RunCallback):
            self.time.count("callbacks")
            key = (job.run.id, job.reason, job.due_at, job.instance, job.deadline)
            if key in self.callbacks:
                raise Violation("at most once", f"a callback of run {job.run.id} ran twice")
            self.callbacks.add(key)

    def reported(self, process, report):
        if isinstance(report, jobs.TaskReport):
            self.time.note(process, "reports {}", report.outcome)
            self.attempts[process.job.instance.id, process.job.instance.attempt].report = report

    def answered(self, process, question, answer):
        """An answer is an acknowledgement, so what it confirms must have been committed."""
        if isinstance(answer, HeadwaterError):
            return
        if isinstance(question, jobs.TaskReport) and answer is not None:
            instance = process.job.instance
            if not self.attempts[instance.id, instance.attempt].committed:
                raise Violation("durable", f"{process} was told of a result that is not stored")
        elif isinstance(question, jobs.TriggerFired) and question.key.startswith("asset"):
            uri = question.key.rpartition(":")[2]
            if not any(bound.blocking for bound in self.world.project.assets[uri].policy.bounds):
                self.posted(json.loads(question.payload)["Idempotency-Key"])
        elif isinstance(answer, Triggered) and answer.run.id not in self.runs:
            raise Violation("durable", f"{process} was told of a run that is not stored")

    def posted(self, label):
        if label not in self.labels:
            raise Violation("durable", f"event #{label} was acknowledged, and is not stored")
