"""Names the parts of a project's Airflow plugins that have no effect, without running them."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from headwater.model.findings import Finding
from headwater.model.settings import RunnerSettings

_PAGES = ("ui-plugin", "Headwater's pages cannot be extended", "Serve it as an app of its own.")
_UNUSED = {
    "admin_views": _PAGES,
    "appbuilder_menu_items": _PAGES,
    "appbuilder_views": _PAGES,
    "external_views": _PAGES,
    "fastapi_apps": _PAGES,
    "fastapi_root_middlewares": _PAGES,
    "flask_blueprints": _PAGES,
    "global_operator_extra_links": _PAGES,
    "menu_links": _PAGES,
    "operator_extra_links": _PAGES,
    "react_apps": _PAGES,
    "executors": ("plugin", "Headwater starts tasks itself", "Remove it."),
    "hook_lineage_readers": (
        "plugin",
        "hooks' lineage is not collected",
        "Declare lineage with inlets and outlets.",
    ),
    "listeners": (
        "listener",
        "Headwater does not call listeners",
        "Use callbacks such as on_success_callback, given to every task through default_args.",
    ),
}


def plugin_findings(settings: RunnerSettings) -> list[Finding]:
    findings = []
    for path in sorted(Path(settings.project_folder, "plugins").rglob("*.py")):
        for plugin, part, line in _parts(path):
            if part in _UNUSED:
                code, cause, fix = _UNUSED[part]
                file = os.path.relpath(path, settings.dags_folder)
                findings.append(
                    Finding(code, f"{plugin}.{part} is ignored: {cause}.", fix, file, line)
                )
    return findings


def _parts(path: Path) -> Iterator[tuple[str, str, int]]:
    """The class, name and line of each attribute that a plugin sets to more than `[]`."""
    try:
        source = path.read_bytes()
        nodes = list(ast.walk(ast.parse(source))) if b"AirflowPlugin" in source else []
    except (OSError, SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.ClassDef) and "AirflowPlugin" in str(
            [*map(ast.unparse, node.bases)]
        ):
            for statement in node.body:
                match statement:
                    case (
                        ast.Assign(targets=[ast.Name(name)], value=value)
                        | ast.AnnAssign(target=ast.Name(name), value=value)
                    ) if value is not None and ast.unparse(value) not in ("[]", "()"):
                        yield node.name, name, statement.lineno
