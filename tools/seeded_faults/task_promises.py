"""What is promised of attempts: atomic results, fences, retries and dependencies."""

import json

from tools.seeded_faults.timeline import Violation

FINISHED = frozenset({"success", "failed", "skipped", "upstream_failed", "removed"})

_FAILED = frozenset({"failed", "upstream_failed"})
_GOING_ON = ("scheduled", "queued", "running")
"""One commit may take an instance through a sleep that is already over."""
_STATES_AFTER = {
    "success": ("success",),
    "failed": ("failed", "up_for_retry"),
    "skipped": ("skipped",),
    "deferred": ("deferred", *_GOING_ON),
    "rescheduled": ("up_for_reschedule", *_GOING_ON),
}
_MAY_START = {
    "all_success": lambda states: states <= {"success"},
    "all_failed": lambda states: states <= _FAILED,
    "all_done": lambda states: states <= FINISHED,
    "all_done_min_one_success": lambda states: states <= FINISHED and "success" in states,
    "all_skipped": lambda states: states <= {"skipped"},
    "one_success": lambda states: "success" in states,
    "one_failed": lambda states: bool(states & _FAILED),
    "one_done": lambda states: bool(states & {"success", "failed"}),
    "none_failed": lambda states: states <= {"success", "skipped"},
    "none_failed_min_one_success": lambda s: s <= {"success", "skipped"} and "success" in s,
    "none_skipped": lambda states: states <= FINISHED - {"skipped"},
    "always": lambda states: True,
}


def check_beginning(ledger, process, job):
    """User code is about to run."""
    instance, name = job.instance, ledger.name(job.instance)
    key = (instance.id, instance.attempt)
    if key not in ledger.started:
        raise Violation("fenced", f"{name} runs, and no commit has marked it as running")
    if key in ledger.attempts:
        raise Violation("at most once", f"attempt {instance.attempt} of {name} runs twice")
    given = tuple(event.id for event in job.events)
    taken = tuple(sorted({each.event_id for each in ledger.taken_by[job.run.id]}))
    if given != ledger.first_given.setdefault(job.run.id, taken):
        raise Violation("exactly once", f"{name} is given events {given}; its run took {taken}")
    if job.deferral and job.deferral.payload:
        fired_for = json.loads(job.deferral.payload)["attempt"]
        slept = max(n for which, n in ledger.attempts if which == instance.id and n < key[1])
        if fired_for != slept:
            raise Violation("fenced", f"{name} was woken by the trigger of attempt {fired_for}")


def check_move(ledger, commit, old, new):
    if new.state == "running":
        ledger.started.add((new.id, new.attempt))
    if commit.by_user:
        ledger.tries[new.id] = 0
        return
    was, name = old and old.state, ledger.name(new)
    if old and (new.attempt < old.attempt or new.try_number < old.try_number):
        raise Violation("fenced", f"{name} was put back to attempt {new.attempt}")
    overruled = was == "upstream_failed" and _cut_short(new)
    if was in FINISHED and new.state not in (was, "removed") and not overruled:
        raise Violation("fenced", f"{name} had ended {was}, and the scheduler made it {new.state}")
    ledger.tries[new.id] += new.try_number - (old.try_number if old else 0)
    if ledger.tries[new.id] > ledger.task_of(new).retries.count + 1:
        raise Violation("retries", f"{name} is tried more often than its retries allow")
    if was is None and new.state in (*_GOING_ON, "success"):
        commit.scheduled.append(new)
    if was == "running" and (new.state != "running" or new.attempt != old.attempt):
        _check_ending(ledger, commit, old, new)
    elif was == "queued" and new.state in ("failed", "up_for_retry") and not _cut_short(new):
        raise Violation("retries", f"{name} never started, and yet it is {new.state}")
    elif new.state == "success" and was != "success":
        if not ledger.task_of(new).inert:
            raise Violation("fenced", f"{name} went from {was} to success without running")
        commit.succeeded.append((new, None))


def _cut_short(instance):
    causes = ("dagrun_timeout", "fail_fast", "chose to skip")
    return any(cause in (instance.reason or "") for cause in causes)


def _check_ending(ledger, commit, old, new):
    """It ends as the current attempt reported, or else that attempt is really lost."""
    attempt, name = ledger.attempts.get((old.id, old.attempt)), ledger.name(new)
    report = attempt and attempt.report
    if _cut_short(new):
        if report:
            attempt.committed = True
        return
    if report and new.state in _states_after(ledger, report):
        attempt.committed = True
        if new.state == "success":
            commit.succeeded.append((new, report))
    elif new.state not in ("failed", "up_for_retry"):
        said = report and report.outcome
        raise Violation("fenced", f"{name} is {new.state}; attempt {old.attempt} reported {said}")
    elif attempt and not _is_lost(ledger, commit, attempt, new):
        raise Violation("no false loss", f"{name} was given up, though {attempt.process} is well")
    owed = ledger.tries[new.id] <= ledger.task_of(new).retries.count
    if new.state == "failed" and owed and (report is None or report.may_retry):
        raise Violation("retries", f"{name} failed for good with retries left")


def _states_after(ledger, report):
    for event in report.events if report.outcome == "success" else ():
        bounds = ledger.world.project.assets[event.asset.value.removeprefix("the_")].policy.bounds
        if not event.extra["rows"] and any(bound.blocking for bound in bounds):
            # A bound goes with the last file that declares it.
            may_be_gone = ledger.time.counts["fault", "file is removed"]
            return (*_STATES_AFTER["failed"], *(_STATES_AFTER["success"] if may_be_gone else ()))
    return _STATES_AFTER[report.outcome]


def _is_lost(ledger, commit, attempt, instance):
    if "execution_timeout" in (instance.reason or ""):
        # The scheduler counts from the commit, by the wall clock; a worker by its steady one.
        by_wall = (ledger.time.now - attempt.job.instance.start_date).total_seconds()
        ran = max(by_wall, round(ledger.time.seconds - attempt.began_at_seconds, 6))
        return ran >= ledger.task_of(instance).execution_timeout.total_seconds()
    return attempt.process.is_lost_to(commit.party)


def check_commit(ledger, commit):
    for instance in commit.scheduled:
        _check_dependencies(ledger, instance)
    for run in commit.successful_runs:
        _check_run_success(ledger, run)
    sent = {}
    for event, _ in commit.new_events:
        if event.source_task_id is not None:
            source = (event.source_dag_run_id, event.source_task_id, event.source_map_index)
            sent.setdefault(source, []).append(event.label)
    for instance, report in commit.succeeded:
        labels = sent.pop((instance.dag_run_id, instance.task_id, instance.map_index), [])
        if labels != _labels_owed(ledger, instance, report):
            raise Violation("atomic", f"{ledger.name(instance)} succeeded with events {labels}")
        if report and ledger.xcoms.get(instance.id) != report.xcoms["return_value"]:
            raise Violation("atomic", f"{ledger.name(instance)} succeeded without its XCom")
    if sent:
        raise Violation("atomic", f"events were committed without their task's success: {sent}")


def _labels_owed(ledger, instance, report):
    if report is not None:
        return [event.extra["label"] for event in report.events]
    return [None for each in ledger.task_of(instance).outlets if not each.value.startswith("via_")]


def _check_dependencies(ledger, instance):
    task = ledger.task_of(instance)
    others = ledger.instances_of[instance.dag_run_id].values()
    states = {each.state for each in others if each.task_id in task.upstream}
    if states and "removed" not in states and not _MAY_START[task.trigger_rule](states):
        seen = sorted(map(str, states))
        raise Violation(
            "order", f"{ledger.name(instance)} ({task.trigger_rule}) began after {seen}"
        )


def _check_run_success(ledger, run):
    tasks = ledger.definition_of(run.id).tasks
    inner = {task_id for task in tasks for task_id in task.upstream}
    for each in ledger.instances_of[run.id].values():
        if each.state not in FINISHED or (each.task_id not in inner and each.state in _FAILED):
            raise Violation("order", f"run {run.id} succeeded with {each.task_id} {each.state}")


def check_fenced_are_killed(ledger, processes):
    """After a turn that has seen every change."""
    for process in processes:
        instance = process.task and process.task.instance
        if instance and not (process.reported or process.signalled):
            now = ledger.holding.get(instance.id)
            if now is None or now.attempt != instance.attempt:
                raise Violation("fenced", f"{process} goes on with {ledger.name(instance)}")
