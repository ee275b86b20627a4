"""One run, moved by the pure rules alone: the test says how each task ends."""

import itertools
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.runs import Run
from headwater.model.states import RunState, RunType, TaskState, TriggerRule, is_legal
from headwater.rules import clearing
from headwater.rules.progress import advance, first_instances
from headwater.rules.shapes import Shape

START = datetime(2024, 3, 1, tzinfo=UTC)


def step(task_id, upstream="", rule="all_success", **fields):
    return TaskDefinition(
        task_id, upstream=tuple(upstream.split()), trigger_rule=TriggerRule(rule), **fields
    )


def setup(task_id, upstream="", **fields):
    return step(task_id, upstream, is_setup=True, **fields)


def teardown(task_id, upstream, **fields):
    return step(task_id, upstream, "all_done_setup_success", is_teardown=True, **fields)


def name_of(instance):
    """`load`, `load[2]` for a map index, or `load#3` for an iteration."""
    index = f"[{instance.map_index}]" if instance.map_index >= 0 else ""
    return instance.task_id + index + (f"#{instance.iteration}" if instance.iteration else "")


class Play:
    def __init__(self, *tasks, previous=None, run=None, **dag_fields):
        self.shape = Shape(DagDefinition("demo", "demo.py", tasks, **dag_fields))
        plain = Run(1, "demo", "one", RunType.MANUAL, RunState.RUNNING, 1, START, START)
        self.run = replace(plain, start_date=START, **(run or {}))
        self.previous = previous
        self.now = START
        self.by_id = {}
        self._ids = itertools.count(1)
        self._create(first_instances(self.shape, self.run))
        self.advance()

    def _create(self, instances):
        for instance in instances:
            assert instance.id == 0
            self.put(replace(instance, id=next(self._ids)))

    def put(self, instance):
        self.by_id[instance.id] = instance

    @property
    def instances(self):
        return list(self.by_id.values())

    def advance(self):
        """Apply one step, and check what must hold of every step."""
        first = advance(self.shape, self.run, self.instances, self.previous, self.now)
        for instance in first.changed:
            assert is_legal(self.by_id[instance.id].state, instance.state)
            self.put(instance)
        self._create(first.created)
        assert len(self.states()) == len(self.by_id)
        self.progress = advance(self.shape, self.run, self.instances, self.previous, self.now)
        assert (self.progress.changed, self.progress.created) == ([], [])
        self.state, self.reason = first.state, first.reason
        return self

    def __getitem__(self, name):
        return next(instance for instance in self.instances if name_of(instance) == name)

    def set(self, name, state, **fields):
        """Change an instance as the scheduler would, without advancing."""
        self.put(replace(self[name], state=TaskState(state), end_date=self.now, **fields))
        return self

    def end(self, names, state="success", **fields):
        for name in names.split():
            assert self[name].state in ("scheduled", "running"), f"{name} is {self[name].state}"
            self.set(name, state, try_number=self[name].try_number + 1, **fields).advance()
        return self

    def wait(self, **duration):
        self.now += timedelta(**duration)
        return self.advance()

    def clear(self, *task_ids, **wishes):
        selection = clearing.Selection(task_ids, **wishes)
        for instance in clearing.select(self.shape, self.instances, selection):
            self.put(clearing.cleared(instance, self.shape.tasks.get(instance.task_id)))
        return self.advance()

    def states(self):
        return {name_of(instance): instance.state.value for instance in self.instances}

    def having(self, state):
        return " ".join(sorted(name for name, found in self.states().items() if found == state))

    def why(self, name):
        return self.progress.waiting[self[name].id]
