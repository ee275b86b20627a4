"""Virtual environments for tasks: built with uv or with venv and pip, and kept for the next run."""

import fcntl
import hashlib
import importlib.util
import logging
import os
import shutil
import site
import sys
from collections.abc import Sequence
from pathlib import Path

from headwater.model.base import Record, encode
from headwater.sdk.configuration import conf
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.hooks.subprocess import SubprocessHook

_log = logging.getLogger(__name__)
_OWN_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


class Recipe(Record, frozen=True):
    """All that makes one environment differ from another."""

    python: str
    """A path, or a command such as `python3.12`."""
    requirements: tuple[str, ...] = ()
    system_site_packages: bool = True
    pip_install_options: tuple[str, ...] = ()
    index_urls: tuple[str, ...] | None = None
    """None leaves the installer's own setting; empty allows no index."""
    cache_key: str = ""


def interpreter_for(python_version: str | None) -> str:
    own = f"{_OWN_VERSION}.{sys.version_info.micro}."
    if not python_version or own.startswith(f"{python_version}."):
        return sys.executable
    return f"python{python_version}"


def cached_environment(recipe: Recipe, cache_folder: Path, hook: SubprocessHook) -> Path:
    """The environment's Python. If several tasks need a new one, one builds it for all."""
    digest = hashlib.sha256(encode((recipe, sys.version))).hexdigest()[:16]
    folder = cache_folder.absolute() / f"venv-{digest}"
    finished, python = folder / "finished", folder / "bin" / "python"
    cache_folder.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if finished.exists() and python.exists():
            _log.info("Using the environment kept in %s", folder)
            return python
        shutil.rmtree(folder, ignore_errors=True)
        try:
            build(recipe, folder, hook)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        finished.touch()
    return python


def build(recipe: Recipe, folder: Path, hook: SubprocessHook) -> None:
    uv = _uv()
    python = str(folder / "bin" / "python")
    shared = ["--system-site-packages"] if recipe.system_site_packages else []
    if uv:
        create = [uv, "venv", "--allow-existing", "--no-project", "--python", recipe.python]
        install = [uv, "pip", "install", "--python", python]
    else:
        create = [_installed(recipe.python), "-m", "venv"]
        create += [] if recipe.requirements else ["--without-pip"]
        install = [python, "-m", "pip", "install", "--no-input"]
    _run(hook, [*create, *shared, str(folder)], {}, f"create an environment for {recipe.python}")
    if recipe.requirements:
        listing = folder / "requirements.txt"
        listing.write_text("\n".join(recipe.requirements) + "\n", encoding="utf-8")
        install += ["--no-index"] if recipe.index_urls == () else []
        install += [*recipe.pip_install_options, "-r", str(listing)]
        _run(hook, install, _index_variables(recipe), "install the task's requirements")
    if recipe.system_site_packages and recipe.python == sys.executable:
        _share_own_packages(folder)


def prepare_virtualenv(
    venv_directory: str,
    python_bin: str,
    system_site_packages: bool,
    requirements: Sequence[str] | None = None,
    requirements_file_path: str | None = None,
    pip_install_options: Sequence[str] | None = None,
    index_urls: Sequence[str] | None = None,
) -> str:
    """Build an environment in the given folder, and return the path of its Python."""
    lines = list(requirements or ())
    if requirements_file_path:
        lines += Path(requirements_file_path).read_text(encoding="utf-8").splitlines()
    recipe = Recipe(
        python=python_bin or sys.executable,
        requirements=tuple(lines),
        system_site_packages=system_site_packages,
        pip_install_options=tuple(pip_install_options or ()),
        index_urls=None if index_urls is None else tuple(index_urls),
    )
    build(recipe, Path(venv_directory).absolute(), SubprocessHook())
    return os.path.join(venv_directory, "bin", "python")


def is_venv_installed() -> bool:
    return bool(shutil.which("uv") or importlib.util.find_spec("venv"))


def _uv() -> str | None:
    method = str(conf.get("standard", "venv_install_method", fallback="auto")).lower()
    if method == "uv":
        return _installed("uv")
    return shutil.which("uv") if method == "auto" else None


def _installed(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise AirflowException(
        f"The task's virtual environment needs {program}, which is not on PATH. Install it."
    )


def _index_variables(recipe: Recipe) -> dict[str, str]:
    """Index URLs may hold passwords, so they go neither on a command line nor on disk."""
    if not recipe.index_urls:
        return {}
    first, extra = recipe.index_urls[0], " ".join(recipe.index_urls[1:])
    variables = {"PIP_INDEX_URL": first, "UV_DEFAULT_INDEX": first}
    return variables | ({"PIP_EXTRA_INDEX_URL": extra, "UV_INDEX": extra} if extra else {})


def _share_own_packages(folder: Path) -> None:
    """`--system-site-packages` reaches only the base Python, not the environment that we run in."""
    packages = folder / "lib" / f"python{_OWN_VERSION}" / "site-packages"
    paths = "".join(f"{path}\n" for path in site.getsitepackages())
    (packages / "headwater-host.pth").write_text(paths, encoding="utf-8")


def _run(hook: SubprocessHook, command: list[str], variables: dict[str, str], aim: str) -> None:
    result = hook.run_command(command, env={**os.environ, **variables}, cwd=os.getcwd())
    if result.exit_code != 0:
        raise AirflowException(f"Could not {aim}. The installer's output is in the task's log.")
