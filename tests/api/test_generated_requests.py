"""Schemathesis, on every operation of the OpenAPI document. API_EXAMPLES makes the run longer."""

import os
import subprocess
import sys

from tests.support.shop import LOGIN, ORDERS, RUN_ID, shop

EXAMPLES = os.environ.get("API_EXAMPLES", "2")
# Generated names are almost all unknown, and a 404 reaches little. Most requests get real ones.
CONFIG = f"""
warnings = false

[dictionaries]
dags.values = ["load", "load", "Report", "~"]
runs.values = ["{RUN_ID}", "~"]
tasks.values = ["extract", "clean"]
uris.values = ["{ORDERS}"]
ids.values = [1]

[parameters]
"query.seconds" = 0
dag_id = {{ dictionary = "dags", probability = 0.9 }}
dag_run_id = {{ dictionary = "runs", probability = 0.9 }}
run_id = {{ dictionary = "runs", probability = 0.9 }}
task_id = {{ dictionary = "tasks", probability = 0.9 }}
"path.uri" = {{ dictionary = "uris", probability = 0.9 }}
asset_id = {{ dictionary = "ids", probability = 0.9 }}
"body.dag_id" = {{ dictionary = "dags", probability = 0.9 }}
"body.uri" = {{ dictionary = "uris", probability = 0.9 }}
"body.dataset_uri" = {{ dictionary = "uris", probability = 0.9 }}
"body.asset_id" = {{ dictionary = "ids", probability = 0.9 }}
"""


def test_no_request_meets_a_server_error(tmp_path, db_url):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with shop(tmp_path, db_url) as api:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{api.base_url}/api/openapi.json",
        ]
        command += ["--auth", ":".join(LOGIN), "--checks", "not_a_server_error"]
        command += ["--phases", os.environ.get("API_PHASES", "fuzzing"), "--max-examples", EXAMPLES]
        command += ["--seed", os.environ.get("API_SEED", "1"), "--suppress-health-check", "all"]
        # Failed logins would throttle the rest of the run.
        command += ["--exclude-path", "/auth/token", "--no-color", "--continue-on-failure"]
        if "API_EXAMPLES" not in os.environ:
            # The generations share their code, so in the short run each store takes a part.
            command += ["--include-path-regex", "^/api/v2" if db_url else "^/api/(v1|headwater)"]
        environment = os.environ | {"NO_PROXY": "127.0.0.1"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
