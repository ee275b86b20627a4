"""Which providers are installed, and whether they and the environment are in working order."""

import importlib
import subprocess
import sys
from importlib import metadata

import msgspec

from headwater.model.base import Record
from headwater.model.errors import InvalidError
from headwater.model.settings import Settings
from headwater.rules.provider_names import (
    BUILT_IN,
    CORE_PACKAGES,
    ENTRY_POINT_GROUP,
    PROVIDED_VERSIONS,
    STANDARD,
    canonical,
    short_name,
)


class InstalledProvider(Record, frozen=True):
    provider: str
    version: str
    package: str


class Diagnosis(Record, frozen=True):
    subject: str
    ok: bool
    detail: str


def installed_versions() -> dict[str, str]:
    importlib.invalidate_caches()
    found = reversed(list(metadata.distributions()))
    return {canonical(each.name): each.version for each in found if each.name}


def installed_providers() -> list[InstalledProvider]:
    """Read from the packages' metadata: none of their code runs."""
    versions = {
        canonical(entry.dist.name): entry.dist.version
        for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)
        if entry.dist
    }
    versions[STANDARD] = f"{PROVIDED_VERSIONS[STANDARD]} (built in)"
    return [InstalledProvider(short_name(name), at, name) for name, at in sorted(versions.items())]


def diagnose(settings: Settings) -> list[Diagnosis]:
    versions = installed_versions()
    found = [Diagnosis("python", True, f"{sys.version.split()[0]} at {sys.executable}")]
    if airflow := next((name for name in CORE_PACKAGES if name in versions), None):
        detail = f"{versions[airflow]} is installed here too. Headwater never loads it."
        found.append(Diagnosis(airflow, True, detail))
    providers = [each for each in installed_providers() if each.package != STANDARD]
    backend = _secrets_backend(settings.runner.airflow_config)
    outcomes = _try_imports(backend) if providers or backend else {}
    for each in providers:
        unmet = _unmet(each.package, versions)
        usable, notes = outcomes.get(each.package, (False, ["Tasks cannot find it."]))
        detail = " ".join([f"{each.version}.", *unmet, *notes]) if unmet or notes else each.version
        found.append(Diagnosis(each.provider, usable and not unmet, detail))
    if backend:
        usable, notes = outcomes[backend]
        found.append(Diagnosis("secrets back end", usable, " ".join(notes) or backend))
    return found


def _secrets_backend(config: dict[str, dict[str, str]]) -> str:
    for_workers = config.get("workers", {}).get("secrets_backend")
    return for_workers or config.get("secrets", {}).get("backend", "")


def _unmet(package: str, versions: dict[str, str]) -> list[str]:
    mend = f"Run `headwater providers install {short_name(package)}`."
    try:
        from packaging.requirements import Requirement
    except ImportError:
        return [f"It needs packaging, which is not installed. {mend}"]
    problems = []
    for need in map(Requirement, metadata.requires(package) or ()):
        name = canonical(need.name)
        if need.marker and not need.marker.evaluate({"extra": ""}):
            continue
        version = PROVIDED_VERSIONS.get(name) or versions.get(name)
        wanted = f"It needs {name}{need.specifier}"
        if version is None:
            problems.append(f"{wanted}, which is not installed. {mend}")
        elif not need.specifier.contains(version, prereleases=True):
            fix = "Install another release of it." if name in BUILT_IN else mend
            problems.append(f"{wanted}, and {version} is here. {fix}")
    return problems


def _try_imports(backend: str) -> dict[str, tuple[bool, list[str]]]:
    """By package, or the back end's path. Providers' code runs only on user code's side."""
    command = [sys.executable, "-P", "-m", "headwater.runner.provider_probe", backend]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise InvalidError(f"Importing the providers ended the process:\n{done.stderr[-2000:]}")
    return msgspec.json.decode(done.stdout, type=dict[str, tuple[bool, list[str]]])
