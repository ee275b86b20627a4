"""Every page and REST list, with 1,000 DAGs, 2,000 assets and a million events, on SQLite."""

import http.client
import re
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI

from bench import history
from bench.figures import Figure, Target
from bench.project import WorkloadError
from bench.trial import SQLITE, Trial
from headwater.api.route_roles import route_roles
from headwater.app.server.serving import application_for, server_config
from headwater.app.stores import open_store
from headwater.model.access import Caller, Role
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.tokens import create_token

SYSTEMS = (SQLITE,)
DAGS, ROUNDS, LIMIT_MS = 1000, 5, 200
_ENDLESS = re.compile(r"/live$|/stream$|/wait$")


def measure(trial: Trial) -> Iterator[Figure]:
    count, folder = trial.size(DAGS, least=30), trial.folder
    runner = RunnerSettings(str(folder), str(folder))
    settings = Settings(str(folder), f"sqlite:///{folder}/headwater.db", runner)
    with closing(open_store(settings, create=True)) as database:
        history.fill(database, count)
        with database.write() as tx:
            maker = Caller("bench", Role.ADMIN)
            _, secret = create_token(tx, maker, "bench", Role.ADMIN, datetime.now(UTC))
        yield from time_all(application_for(database, settings), settings, secret, count)


def time_all(app: FastAPI, settings: Settings, secret: str, count: int) -> Iterator[Figure]:
    """The first request also compiles templates and statements, and fills the caches."""
    medians, untimed = {}, 0
    with _served(app, settings) as connection:
        for path in _paths(app, count):
            first_ms, _, status = _get(connection, path, secret)
            if status >= 500:
                raise WorkloadError(f"{path} answered {status}.")
            if status != 200:
                untimed += 1
            else:
                samples = [_get(connection, path, secret) for _ in range(ROUNDS)]
                wall, cpu, _ = map(statistics.median, zip(*samples, strict=True))
                # A trace is neither a page nor a list: its time goes by the cascade's size.
                if not path.endswith("/trace"):
                    medians[path] = wall
                print(f"    {path:<60} {wall:4.0f} ms   CPU {cpu:4.0f}   first {first_ms:4.0f}")
    slowest = max(medians, key=medians.get)
    note = f"{slowest}; {untimed} routes lack their object"
    yield Figure("the median request", statistics.median(medians.values()), "ms")
    yield Figure("the slowest", medians[slowest], "ms", targets=(Target(LIMIT_MS),), note=note)


def _paths(app: FastAPI, count: int) -> Iterator[str]:
    """Every GET route. Those that want an object which the store lacks answer 404, untimed."""
    dag, busiest = history.dag_name(count // 2 + 7), quote(history.asset_uri(0), safe="")
    run, last_event = f"day_{history.DAYS - 1}", count * history.DAYS * history.EVENTS_PER_RUN
    names = {"dag_id": dag, "run_id": run, "dag_run_id": run, "task_id": "step_4", "uri": busiest}
    names |= {"asset_id": "1", "event_id": str(last_event // 2), "map_index": "-1"}
    for route in route_roles(app):
        if "GET" in route.methods and not _ENDLESS.search(route.path):
            path = re.sub(r"{(\w+)(:path)?}", lambda match: names.get(match[1], "1"), route.path)
            yield f"{path}?uri={busiest}" if re.match(r"/asset\b", path) else path
    yield from (f"/?show={kind}" for kind in ("failed", "waiting", "running"))
    yield from ("/graph?page=2", "/graph?show=trouble", "/graph?q=table_00", "/search?q=01")
    yield f"/graph?focus=dag:{dag}&selected=dag:{dag}"
    yield from ("/runs?state=success", "/runs?state=failed", f"/events?before={last_event // 9}")
    yield from ("/assets?page=9", "/dags?page=9")
    for version in ("v1", "v2"):
        yield f"/api/{version}/dags/~/dagRuns"
        yield f"/api/{version}/dags/~/dagRuns/~/taskInstances"
    yield "/api/v1/datasets/events?dataset_id=1&order_by=-timestamp"
    yield "/api/v2/assets/events?asset_id=1&order_by=-timestamp"


def _get(connection: http.client.HTTPConnection, path: str, secret: str) -> tuple[float, ...]:
    """Milliseconds on the clock and of this process's CPU, and the status."""
    began, used = time.perf_counter(), time.process_time()
    connection.request("GET", path, headers={"Authorization": f"Bearer {secret}"})
    response = connection.getresponse()
    response.read()
    spent = time.perf_counter() - began, time.process_time() - used
    return 1000 * spent[0], 1000 * spent[1], response.status


@contextmanager
def _served(app: FastAPI, settings: Settings) -> Iterator[http.client.HTTPConnection]:
    listener = socket.create_server(("127.0.0.1", 0))
    # `up` has this by itself. Without it, each answer waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = listener.getsockname()
    server = uvicorn.Server(server_config(app, settings))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        with closing(http.client.HTTPConnection(*address)) as connection:
            yield connection
    finally:
        server.should_exit = True
        thread.join()
