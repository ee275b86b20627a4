"""`headwater providers install`, from a folder of small wheels."""

import shutil
import subprocess
import zipfile
from contextlib import closing

import pytest

from headwater.app.provider_installs import ASSUMED, request_of
from headwater.model.errors import InvalidError
from headwater.rules.provider_names import requirement_of
from tests.support.project import Project
from tests.support.provider_env import bare_environment


def wheel(folder, name, version, *needs):
    stem = f"{name.replace('-', '_')}-{version}"
    heading = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        "METADATA": heading + "".join(f"Requires-Dist: {each}\n" for each in needs),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "".join(f"{stem}.dist-info/{n},,\n" for n in ("METADATA", "WHEEL", "RECORD")),
    }
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in files.items():
            archive.writestr(f"{stem}.dist-info/{file}", text)
    return path


@pytest.fixture
def offline(tmp_path):
    for name in ASSUMED:
        wheel(tmp_path, name, "1")
    wheel(tmp_path, "apache-airflow", "3.1.0", "acme-client<2")
    wheel(tmp_path, "acme-client", "1")
    wheel(tmp_path, "acme-client", "2")
    needs = ("apache-airflow>=3", "apache-airflow-providers-standard", "acme-client>=2")
    wheel(tmp_path, "apache-airflow-providers-acme", "1", *needs)
    (tmp_path / "index.txt").write_text(f"--no-index\n--find-links {tmp_path}\n")
    with closing(Project(tmp_path, python=bare_environment(tmp_path / "venv"))) as project:
        yield project


def held(project):
    found = project.root.glob("venv/lib/*/site-packages/*.dist-info")
    return {each.stem for each in found if each.stem.startswith(("acme", "apache"))}


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_provider_is_installed_without_airflow(offline, installer):
    if installer == "uv" and not shutil.which("uv"):
        refusal = offline.cli("providers", "install", "acme", "--installer", "uv", code=1)
        assert "uv is not on PATH" in refusal.stderr
        return
    if installer == "pip":
        [packages] = offline.root.glob("venv/lib/*/site-packages")
        for killed_install in (("apache-airflow", "3.4.0+headwater"), ("acme-client", "1")):
            with zipfile.ZipFile(wheel(packages, *killed_install)) as archive:
                archive.extractall(packages)
    offline.cli("providers", "install", "acme", "-r", "index.txt", "--installer", installer)
    assert held(offline) == {
        "acme_client-2",
        "apache_airflow_providers_acme-1",
        "apache_airflow_providers_common_compat-1",
    }


def test_nothing_that_a_real_airflow_uses_is_changed(offline):
    command = [offline.program[0], "-m", "pip", "install", "-r", "index.txt", "apache-airflow"]
    subprocess.run(command, cwd=offline.root, check=True, capture_output=True)
    refusal = offline.cli("providers", "install", "acme", "-r", "index.txt", code=1)
    assert "a virtual environment of its own" in refusal.stderr
    assert held(offline) == {"acme_client-1", "apache_airflow-3.1.0"}


def test_airflow_is_left_out_of_nested_requirements_files(tmp_path):
    (tmp_path / "all.txt").write_text("-r base.txt\napache-airflow-providers-http\n")
    (tmp_path / "base.txt").write_text("Apache_Airflow[celery]==2.10.5\npandas\n")
    request = request_of([], [tmp_path / "all.txt"])
    assert request.lines == ["pandas", "apache-airflow-providers-http"]
    assert request.left_out == ["Apache_Airflow[celery]==2.10.5"]
    (tmp_path / "base.txt").write_text("-r all.txt")
    with pytest.raises(InvalidError, match="includes itself"):
        request_of([], [tmp_path / "all.txt"])


def test_short_names_become_packages():
    assert requirement_of("cncf.kubernetes>=10") == "apache-airflow-providers-cncf-kubernetes>=10"
    assert requirement_of("amazon[s3fs]") == "apache-airflow-providers-amazon[s3fs]"
    assert requirement_of("apache-airflow-providers-http") == "apache-airflow-providers-http"
    assert requirement_of("cosmos") == "astronomer-cosmos"
    with pytest.raises(ValueError, match="not a provider's name"):
        requirement_of("--upgrade")
