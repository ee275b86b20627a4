"""No limit is exceeded, in the store's rows or by the processes that really run."""

from tools.seeded_faults.timeline import Violation


def check_run_start(ledger, run):
    dag = ledger.dags[run.dag_id]
    if dag.is_paused or dag.status != "loaded":
        raise Violation("pause", f"run {run.id} started while its DAG was paused or not loaded")
    is_new_tick = run.run_type == "scheduled" and run.id not in ledger.instances_of
    if is_new_tick and run.run_after > f"{ledger.time.now:%F %T.%f}":
        raise Violation("clock", f"run {run.id} started before {run.run_after}")
    scope = (run.dag_id, run.backfill_id, "running")
    count = sum((r.dag_id, r.backfill_id, r.state) == scope for r in ledger.runs.values())
    owner = ledger.backfills[run.backfill_id] if run.backfill_id else ledger.latest(run.dag_id)
    if count > owner.max_active_runs:
        raise Violation("limit", f"{run.dag_id} has {count} running runs, past max_active_runs")


def check_commit(ledger, commit):
    """Each run has its own version's limits, and a commit does not show which task came last."""
    versions = {ledger.definition_of(each.dag_run_id).description for each in commit.admitted}
    for instance in commit.admitted:
        dag = ledger.definition_of(instance.dag_run_id)
        if sum(each.startswith(dag.dag_id) for each in versions) == 1:
            _check_limits(ledger, instance, list(ledger.holding.values()))
        _check_admission(ledger, instance)


def _check_admission(ledger, instance):
    run = ledger.runs[instance.dag_run_id]
    if ledger.dags[run.dag_id].is_paused:
        raise Violation("pause", f"{ledger.name(instance)} was queued while its DAG was paused")
    if run.state != "running":
        raise Violation("order", f"{ledger.name(instance)} was queued in a {run.state} run")
    task = ledger.task_of(instance)
    if (pool := ledger.pools.get(task.pool)) is None:
        return
    users = list(ledger.holding.values())
    if pool.include_deferred:
        deferred = (each for each in ledger.instances.values() if each.state == "deferred")
        users += (each for each in deferred if ledger.runs[each.dag_run_id].state == "running")
    used = sum(t.pool_slots for t in map(ledger.task_of, users) if t.pool == task.pool)
    if used > pool.slots:
        raise Violation("limit", f"{used} slots of pool {task.pool} are in use, of {pool.slots}")


def _check_limits(ledger, instance, busy):
    dag, task = ledger.definition_of(instance.dag_run_id), ledger.task_of(instance)
    in_dag = [each for each in busy if ledger.runs[each.dag_run_id].dag_id == dag.dag_id]
    in_run = [each for each in in_dag if each.dag_run_id == instance.dag_run_id]
    for name, limit, users in (
        ("parallelism", ledger.world.settings.parallelism, busy),
        ("max_active_tasks", dag.max_active_tasks, in_run if dag.tasks_limited_per_run else in_dag),
        ("max_active_tis_per_dag", task.max_active_per_dag, _of_task(task, in_dag)),
        ("max_active_tis_per_dagrun", task.max_active_per_run, _of_task(task, in_run)),
    ):
        if limit is not None and len(users) > limit:
            raise Violation("limit", f"{ledger.name(instance)} makes {len(users)}, past {name}")


def _of_task(task, instances):
    return [each for each in instances if each.task_id == task.task_id]


def check_processes(ledger, newest):
    """One that is being killed counts, and so does one that an earlier scheduler left here."""
    if not newest.is_led_by(ledger.leader):
        return
    instance = newest.task.instance
    working = [
        each
        for each in ledger.world.processes.values()
        if each.task and not each.reported and each.counts_against(newest)
    ]
    for other in working:
        if other is not newest and other.task.instance.id == instance.id:
            raise Violation("fenced", f"{ledger.name(instance)} runs in {other} and in {newest}")
    if len(working) > ledger.world.settings.parallelism:
        raise Violation("limit", f"{len(working)} processes run tasks, past parallelism")
