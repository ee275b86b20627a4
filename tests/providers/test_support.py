"""What providers take from Airflow's core, where no local service exercises it."""

import os
import pickle
import subprocess
import sys

import pytest

from headwater.sdk.exceptions import AirflowException
from headwater.sdk.provider_support import (
    convert_camel_to_snake,
    patch_environ,
    pod_mutation_hook,
    validate_key,
    write_python_script,
)


def test_the_script_for_a_container_calls_the_function_and_leaves_its_result(tmp_path):
    call = {"op_args": [2], "op_kwargs": {"by": 3}, "pickling_library": "pickle"}
    source = "def scale(n: Unknown, by):\n    return {'n': n * by}\n"
    function = {"python_callable": "scale", "python_callable_source": source}
    write_python_script(call | function, str(tmp_path / "script.py"))
    (tmp_path / "in").write_bytes(pickle.dumps({"args": [2], "kwargs": {"by": 3}}))
    subprocess.run([sys.executable, "-S", "script.py", "in", "out"], cwd=tmp_path, check=True)
    assert pickle.loads((tmp_path / "out").read_bytes()) == {"n": 6}


def test_a_pod_goes_through_the_projects_hook_if_it_has_one(tmp_path, monkeypatch):
    pod = []
    pod_mutation_hook(pod)
    hook = "def pod_mutation_hook(pod): pod.append('changed')"
    (tmp_path / "airflow_local_settings.py").write_text(hook)
    monkeypatch.syspath_prepend(tmp_path)
    pod_mutation_hook(pod)
    del sys.modules["airflow_local_settings"]
    assert pod == ["changed"]


def test_the_environment_is_put_back(monkeypatch):
    monkeypatch.setenv("KEPT", "before")
    with pytest.raises(KeyError, match="during"), patch_environ({"KEPT": "during", "ADDED": "1"}):
        raise KeyError(os.environ["KEPT"])
    assert (os.environ["KEPT"], os.environ.get("ADDED")) == ("before", None)


def test_names_are_converted_and_checked():
    assert convert_camel_to_snake("destinationTable") == "destination_table"
    validate_key("pod-1.a_b")
    with pytest.raises(AirflowException, match="cannot be a name"):
        validate_key("a pod")
