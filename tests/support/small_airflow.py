"""The part of Airflow's two REST APIs that an import reads, on loopback, two rows to a page."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.stocked import day

PASSWORD, TOKEN = "their password", "their-token"


class SmallAirflow:
    def __init__(self, version):
        self.version, self.is_3 = version, version.startswith("3")
        self.noun = "asset" if self.is_3 else "dataset"
        self.scheduling, self.failing = False, None
        self.paused, self.runs, self.assets = {}, {}, {}
        self.events, self.queue, self.pools, self.posts = [], [], [], []
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.airflow = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def run(self, dag_id, number, state="success", kind="scheduled", tasks=None):
        """For one day of March 2024. `tasks` holds (task id, map index, state[, loop place])."""
        run_id = f"{kind}__{day(number).isoformat()}"
        self.runs[dag_id, run_id] = {
            "dag_id": dag_id,
            "dag_run_id": run_id,
            "run_type": kind,
            "state": state,
            "logical_date": day(number),
            "data_interval_start": day(number),
            "data_interval_end": day(number + 1),
            "tasks": tasks or [("t", -1, state)],
        } | ({"run_after": day(number + 1)} if self.is_3 else {})
        return self.runs[dag_id, run_id]

    def event(self, uri, at, source=None, queued_for=()):
        asset_id = self.assets.setdefault(uri, len(self.assets) + 1)
        event = {"id": len(self.events) + 1, "timestamp": at, "created_dagruns": [], "extra": {}}
        event |= {f"{self.noun}_id": asset_id, "uri" if self.is_3 else "dataset_uri": uri}
        if source:
            event |= {"source_dag_id": source["dag_id"], "source_run_id": source["dag_run_id"]}
        self.events.append(event)
        for dag_id in queued_for:
            entry = {"dag_id": dag_id} | ({"asset_id": asset_id} if self.is_3 else {"uri": uri})
            if self.version >= "3.4" or not any(entry.items() <= e.items() for e in self.queue):
                self.queue.append(entry | {"created_at": at.replace(microsecond=500)})
        return event

    def consume(self, dag_id, number, *events):
        run = self.run(dag_id, number, kind=f"{self.noun}_triggered")
        for event in events:
            event["created_dagruns"].append(run)
        self.queue = [entry for entry in self.queue if entry["dag_id"] != dag_id]
        return run

    def answer(self, parts, query):
        """A document, or a key and the rows to page under it."""
        match parts:
            case ["health"] | ["monitor", "health"]:
                return {"scheduler": {"status": "healthy" if self.scheduling else "unhealthy"}}
            case ["dags"]:
                return "dags", [{"dag_id": k, "is_paused": v} for k, v in self.paused.items()]
            case ["pools"]:
                return "pools", self.pools
            case [assets]:
                return assets, [{"id": number, "uri": uri} for uri, number in self.assets.items()]
            case [_, "events"]:
                key = f"{self.noun}_id"
                rows = [e for e in self.events if [str(e[key])] == query[key]]
                return f"{self.noun}_events", sorted(rows, key=lambda e: e["timestamp"])[::-1]
            case ["dags", dag_id, _, "queuedEvent" | "queuedEvents"]:
                rows = [entry for entry in self.queue if entry["dag_id"] == dag_id]
                return _whole("queued_events", rows) if rows or self.is_3 else None
            case ["dags", dag_id, "dagRuns"]:
                rows = [run for run in self.runs.values() if run["dag_id"] == dag_id]
                rows = [run for run in rows if run["state"] in query.get("state", [run["state"]])]
                return "dag_runs", sorted(rows, key=lambda run: run["logical_date"])[::-1]
            case ["dags", dag_id, "dagRuns", run_id, *rest] if (dag_id, run_id) in self.runs:
                return self._of_run(self.runs[dag_id, run_id], rest)

    def _of_run(self, run, rest):
        if rest == ["taskInstances"]:
            names = ("task_id", "map_index", "state", "loop_iteration")
            return "task_instances", [dict(zip(names, t, strict=False)) for t in run["tasks"]]
        taken = [event for event in self.events if run in event["created_dagruns"]]
        return _whole(f"{self.noun}_events", taken) if rest else run


def _whole(key, rows):
    return {key: rows, "total_entries": len(rows)}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.airflow.posts.append(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body["password"] == PASSWORD:
            return self._send(201, {"access_token": TOKEN})
        return self._send(401, {"detail": f"{body['password']} is wrong"})

    def do_GET(self):
        airflow, url = self.server.airflow, urlsplit(self.path)
        _, _, api, *parts = map(unquote, url.path.split("/"))
        basic = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if api != ("v2" if airflow.is_3 else "v1"):
            return self._send(404, {})
        if parts == ["version"]:
            return self._send(200, {"version": airflow.version})
        if self.headers["Authorization"] not in (f"Bearer {TOKEN}", f"Basic {basic}"):
            return self._send(401, {})
        if parts[-1] == airflow.failing:
            return self._send(500, {})
        answer = airflow.answer(parts, query := parse_qs(url.query))
        if isinstance(answer, tuple):
            (key, rows), offset = answer, int(query["offset"][0])
            answer = {key: rows[offset : offset + 2], "total_entries": len(rows)}
        return self._send(404 if answer is None else 200, answer)

    def _send(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document, default=lambda at: at.isoformat()).encode())

    def log_message(self, *_):
        pass
