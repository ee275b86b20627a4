"""A seeded random DAG, as data.

Airflow's final states can depend on which task finishes first. So every plan carries a random
order: distinct priorities, with one task running at a time.

Two things are never drawn, as Headwater differs there on purpose. Airflow marks a mapped task
upstream_failed if its trigger rule is met before its input is ready, and also if that input comes
out of a mapped group.
"""

import random
from dataclasses import dataclass, field

ANY_ONE_RULES = ("one_success", "one_failed", "one_done")
ALL_RULES = (
    "all_failed",
    "all_done",
    "all_done",
    "all_skipped",
    "none_failed",
    "none_failed",
    "none_failed_min_one_success",
    "none_skipped",
)
FIRST_SOURCE = "items"
"""It runs before any other task, so whatever maps over it finds its input ready."""


@dataclass
class Step:
    name: str
    kind: str = "work"
    """work, source, branch, short_circuit, setup or teardown."""
    upstream: list["Step"] = field(default_factory=list)
    rule: str | None = None
    outcomes: list[str] = field(default_factory=lambda: ["ok"])
    """ok, fail or skip, taken in turn by map index and iteration."""
    values: list[object] = field(default_factory=lambda: [1])
    """What it returns, taken in turn likewise."""
    options: dict[str, object] = field(default_factory=dict)
    expand: str | None = None
    """The arguments of `.expand()`, as source text."""
    group: "Group | None" = None
    priority: int = 0

    @property
    def task_id(self) -> str:
        return f"{self.group.name}.{self.name}" if self.group else self.name


@dataclass
class Group:
    name: str
    expand: str | None = None
    iterations: int = 0
    """More than 0 for a loop."""


class Planner:
    def __init__(self, seed: str, major: int) -> None:
        self.random = random.Random(seed)
        self.major = major
        self.steps: list[Step] = []

    def plan(self) -> list[Step]:
        """The steps, each after its upstream steps, with a group's steps side by side."""
        makers = {
            self.add_plain: 10,
            self.add_chooser: 4,
            self.add_mapped: 4,
            self.add_mapped_group: 2,
            self.add_setup: 2,
            self.add_loop: 1 if self.major >= 3 else 0,
        }
        size = self.random.randint(5, 11)
        while len(self.steps) < size:
            self.random.choices(list(makers), list(makers.values()))[0]()
        self.add_plain()
        self.decide_branches()
        order = self.random.sample(self.steps, len(self.steps))
        for priority, step in enumerate(sorted(order, key=lambda s: s.name == FIRST_SOURCE), 2):
            step.priority = priority
        return self.steps

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def rule(self, *, any_one: bool = True, always: bool = True) -> str:
        rules = [*ALL_RULES, *(*ANY_ONE_RULES, "one_success") * any_one, *["always"] * always]
        if self.major >= 3:
            rules.append("all_done_min_one_success")
        return "all_success" if self.chance(0.4) else self.random.choice(rules)

    def outcomes(self, count: int = 1, ok: int = 7) -> list[str]:
        return self.random.choices(["ok", "fail", "skip"], [ok, 1.5, 1], k=count)

    def parents(self, counts: tuple[int, ...] = (0, 1, 1, 1, 2, 2, 3)) -> list[Step]:
        known = self.steps[-6:]
        return self.random.sample(known, min(len(known), self.random.choice(counts)))

    def add(self, kind: str, upstream: list[Step], rule: str | None, **fields: object) -> Step:
        step = Step(f"{kind}_{len(self.steps)}", kind, upstream, rule, self.outcomes())
        vars(step).update(fields)
        self.steps.append(step)
        return step

    def add_plain(self) -> None:
        upstream = self.parents()
        self.add("work", upstream, self.rule() if upstream else None)

    def add_chooser(self) -> None:
        upstream = self.parents((0, 0, 1, 1, 2))
        chooser = self.add("branch", upstream, self.rule(), outcomes=self.outcomes(ok=20))
        if self.chance(0.4):
            self.make_short_circuit(chooser)
        for _ in range(2):
            others = [step for step in self.parents((0, 0, 1)) if step is not chooser]
            self.add("work", [chooser, *others], self.rule())

    def make_short_circuit(self, step: Step) -> None:
        step.name, step.kind = step.name.replace(step.kind, "circuit"), "short_circuit"
        step.values = [self.chance(0.4) for _ in range(3 if step.group else 1)]
        step.options["ignore_downstream_trigger_rules"] = self.chance(0.6)

    def items(self) -> list[int]:
        return list(range(self.random.choice((0, 1, 2, 2, 2, 3, 3))))

    def source(self, *, first: bool) -> str:
        if first and any(step.name == FIRST_SOURCE for step in self.steps):
            return FIRST_SOURCE
        upstream = [] if first else self.parents((0, 0, 1))
        rule = self.rule() if upstream else None
        step = self.add(
            "source", upstream, rule, values=[self.items()], outcomes=self.outcomes(ok=16)
        )
        step.name = FIRST_SOURCE if first else step.name
        return step.name

    def mapped_input(self) -> str:
        mapped = [step.name for step in self.steps if step.expand and not step.group]
        if mapped and self.chance(0.5):
            return f"x={self.random.choice(mapped)}"
        form = self.random.choice(
            ["x={}", "x={}", "x={}, y=[0, 1]", "x={}.zip({})", "x={}.concat({})"]
        )
        return form.format(*(self.source(first=False) for _ in range(form.count("{}"))))

    def add_mapped(self) -> None:
        way = self.random.choice(("fixed", "first", "result", "result"))
        if way == "fixed":
            expand, rule = f"x={self.items()}", self.rule()
        elif way == "first":
            expand, rule = f"x={self.source(first=True)}", self.rule(always=False)
        else:
            expand, rule = self.mapped_input(), self.rule(any_one=False, always=False)
        self.add("work", self.parents((0, 0, 1, 2)), rule, expand=expand, outcomes=self.outcomes(3))

    def add_mapped_group(self) -> None:
        way = self.random.choice(("fixed", "first", "first", "result"))
        over = self.items() if way == "fixed" else self.source(first=way == "first")
        group = Group(f"group_{len(self.steps)}", expand=f"x={over}")
        outside = [] if way == "result" else self.steps[-4:]
        members: list[Step] = []
        for position in range(self.random.randint(2, 4)):
            upstream = self.random.sample(members, min(position, self.random.choice((1, 1, 2))))
            if outside and self.chance(0.25):
                upstream.append(self.random.choice(outside))
            rule = self.rule(always=False) if upstream else None
            members.append(self.add_member(group, upstream, rule, may_choose=position < 2))

    def add_member(
        self, group: Group, upstream: list[Step], rule: str | None, *, may_choose: bool
    ) -> Step:
        kind = "branch" if may_choose and self.chance(0.3) else "work"
        outcomes = self.outcomes(3, ok=16 if group.iterations else 8)
        step = self.add(kind, upstream, rule, group=group, outcomes=outcomes)
        if kind == "branch" and self.chance(0.4):
            self.make_short_circuit(step)
        return step

    def add_setup(self) -> None:
        setups = [
            self.add("setup", self.parents((0, 0, 1)), None)
            for _ in range(self.random.choice((1, 1, 2)))
        ]
        last = self.add("work", list(setups), "all_success")
        for _ in range(self.random.randint(0, 2)):
            last = self.add("work", [last], self.rule())
        if self.chance(0.85):
            options = {"on_failure_fail_dagrun": self.chance(0.4)}
            self.add("teardown", [*setups, last], None, options=options)

    def add_loop(self) -> None:
        if any(step.group and step.group.iterations for step in self.steps):
            return
        group = Group(f"loop_{len(self.steps)}", iterations=self.random.randint(2, 3))
        head = self.add_member(group, self.parents((0, 1)), None, may_choose=True)
        sides = [
            self.add_member(group, [head], self.rule(always=False), may_choose=False)
            for _ in range(self.random.randint(0, 2))
        ]
        if sides and self.chance(0.4):
            sides[0].expand = "x=[0, 1]"
        self.add_member(group, sides or [head], self.rule(always=False), may_choose=False)

    def decide_branches(self) -> None:
        for step in self.steps:
            if step.kind == "branch":
                children = [c.task_id for c in self.steps if any(p is step for p in c.upstream)]
                step.values = [
                    [child for child in children if self.chance(0.5)] or None
                    for _ in range(3 if step.group else 1)
                ]
            needs_setup = any(parent.kind == "setup" for parent in step.upstream)
            if needs_setup and step.rule is not None:
                # Airflow refuses any other rule directly after a setup.
                step.rule = "all_success"
