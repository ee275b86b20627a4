"""Installing providers into this environment with uv or pip, without Airflow."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from headwater.app.provider_health import installed_versions
from headwater.model.errors import InvalidError
from headwater.rules.provider_names import (
    BUILT_IN,
    CORE_PACKAGES,
    PREFIX,
    PROVIDED_VERSIONS,
    split_requirement,
)

ASSUMED = (
    f"{PREFIX}common-compat",
    "asgiref",
    "attrs",
    "deprecated",
    "lazy-object-proxy",
    "packaging",
    "python-slugify",
    "requests",
    "structlog",
    "tabulate",
    "tenacity",
)
"""Providers import these without requiring them, since Airflow does."""

_ASSUMED_BY = {f"{PREFIX}cncf-kubernetes": ("dill",), f"{PREFIX}google": ("dill",)}
_EMPTY_MARK = "+headwater"
_FILE_OPTION = re.compile(r"\s*(-r|--requirement|-c|--constraint)[\s=]*(\S+)")


class Request(NamedTuple):
    lines: list[str]
    """In the form of a requirements file."""
    left_out: list[str]
    """The lines that name Airflow itself."""


def request_of(requirements: Sequence[str], files: Sequence[Path]) -> Request:
    request = Request([], [])
    for line in (*requirements, *(line for file in files for line in _lines_of(file, ()))):
        is_built_in = split_requirement(line)[0] in BUILT_IN
        (request.left_out if is_built_in else request.lines).append(line)
    return request


def _lines_of(file: Path, including: tuple[Path, ...]) -> list[str]:
    if file.resolve() in including:
        raise InvalidError(f"{file} includes itself. Remove the -r line that does so.")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InvalidError(f"The requirements file {file} cannot be read: {error}.") from None
    lines = []
    for line in text.replace("\\\n", " ").splitlines():
        option = _FILE_OPTION.match(line)
        if option is None or "://" in option[2]:
            lines.append(line)
        elif option[1] in ("-r", "--requirement"):
            lines += _lines_of(file.parent / option[2], (*including, file.resolve()))
        else:
            lines.append(f"-c {(file.parent / option[2]).resolve().as_uri()}")
    return lines


def install(request: Request, installer: str | None) -> None:
    """The installer's own output goes to standard error."""
    uv = shutil.which("uv") if installer != "pip" else None
    if installer == "uv" and uv is None:
        raise InvalidError("uv is not on PATH. Install it, or use --installer pip.")
    # An install that was killed leaves its empty packages, which are no Airflow.
    present = {n: at for n, at in installed_versions().items() if not at.endswith(_EMPTY_MARK)}
    beside_airflow = not present.keys().isdisjoint(CORE_PACKAGES)
    assumed = [
        name for line in request.lines for name in _ASSUMED_BY.get(split_requirement(line)[0], ())
    ]
    # Beside a real Airflow, packages are only added: changing any could break it.
    limits = [f"{name}=={at}" for name, at in present.items()] if beside_airflow else _own_needs()
    with tempfile.TemporaryDirectory(prefix="headwater-providers-") as name:
        folder = Path(name)
        arguments = [
            *("-r", _written(folder / "requirements.txt", [*request.lines, *ASSUMED, *assumed])),
            *("-c", _written(folder / "limits.txt", limits)),
        ]
        if uv:
            succeeded = _with_uv(uv, arguments, folder)
        else:
            succeeded = _with_pip(arguments, folder, [n for n in BUILT_IN if n not in present])
    if not succeeded:
        advice = (
            "Airflow is installed here, so no installed package may change its version. If that "
            "is the cause, give Headwater a virtual environment of its own."
            if beside_airflow
            else "Check the names and versions."
        )
        if not uv and not beside_airflow:
            advice += " If a package asks for an older Airflow, use uv, which can overlook that."
        raise InvalidError(f"{'uv' if uv else 'pip'} failed; its reason is above. {advice}")


def _own_needs() -> list[str]:
    """So that no provider takes one of Headwater's libraries back to a release that is too old."""
    return [line for line in metadata.requires("headwater") or () if "extra ==" not in line]


def _written(path: Path, lines: Sequence[str]) -> str:
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return str(path)


def _run(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode == 0


def _with_uv(uv: str, arguments: Sequence[str], folder: Path) -> bool:
    never = _written(folder / "never.txt", [f'{n}; sys_platform == "never"' for n in BUILT_IN])
    # Compiling a cloud's libraries would otherwise count against a DAG file's time to load.
    options = ("--python", sys.executable, "--compile-bytecode", "--override", never)
    return _run(uv, "pip", "install", *options, *arguments)


def _with_pip(arguments: Sequence[str], folder: Path, absent: Sequence[str]) -> bool:
    """pip cannot ignore a requirement, so empty packages meet it, and are removed afterwards."""
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    try:
        return _run(*pip, "install", *arguments, *(_empty_wheel(folder, name) for name in absent))
    finally:
        now = installed_versions()
        if empty := [name for name in absent if now.get(name) == _empty_version(name)]:
            _run(*pip, "uninstall", "--quiet", "--yes", *empty)


def _empty_version(package: str) -> str:
    return f"{PROVIDED_VERSIONS[package]}{_EMPTY_MARK}"


def _empty_wheel(folder: Path, package: str) -> str:
    version = _empty_version(package)
    stem = f"{package.replace('-', '_')}-{version}"
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "".join(f"{stem}.dist-info/{n},,\n" for n in ("METADATA", "WHEEL", "RECORD")),
    }
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{name}", text)
    return str(path)
