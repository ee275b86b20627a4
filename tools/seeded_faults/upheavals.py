"""The faults that strike a whole part at a random moment."""


def upheavals_of(world):
    common = (kill, restart, freeze, take_store_away, jump, ring)
    common += (freeze, take_store_away) if world.has_standby else ()
    return (
        (*common, *[kill_worker, freeze_worker, take_server_away, restart_broker] * 2)
        if world.broker
        else common
    )


def _leading(world):
    return [life for life in world.lives if not (life.frozen or life.starting)]


def kill(world):
    for life in _leading(world):
        world.time.fault("crash between turns", life)
        life.crash()


def restart(world):
    for life in _leading(world):
        world.time.fault("shutdown", life)
        life.stop()


def freeze(world):
    for life in _leading(world):
        world.time.fault("scheduler freezes between turns", life)
        life.freeze()


def take_store_away(world):
    """The leader may be slower than the others to get back."""
    time, seconds = world.time, world.time.rng.uniform(1, 8)
    time.fault("store is away")
    time.note("store", "is back in {:.1f} s", seconds)
    world.note_outage(seconds)
    lag = time.rng.choice((0, 5)) if world.has_standby else 0
    for party, more in ((None, 0), (world.ledger.leader, lag)):
        world.cut_off[party] = max(world.cut_off.get(party, 0), time.seconds + seconds + more)


def jump(world):
    seconds = world.time.rng.choice((-3600, -20, -3, 3, 20, 3600))
    world.time.fault(f"clock jumps {'back' if seconds < 0 else 'ahead'}")
    world.time.jump(seconds)


def ring(world):
    world.time.fault("wake-up for nothing")
    for life in world.lives:
        life.ring()


def _busiest_worker(world):
    return max(world.workers, key=lambda worker: len(worker.processes), default=None)


def kill_worker(world):
    if worker := _busiest_worker(world):
        world.workers.remove(worker)
        worker.die()
        if world.time.chance(0.4):
            world.time.after(world.time.rng.uniform(4, 6), world.server.go_away)
        world.time.after(world.time.rng.uniform(0.5, 5), world.start_worker)


def freeze_worker(world):
    if worker := _busiest_worker(world):
        worker.freeze()


def take_server_away(world):
    world.server.go_away()


def restart_broker(world):
    world.broker.restart()
