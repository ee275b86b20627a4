"""Usage: imports.py airflow|headwater SITE_PACKAGES PACKAGE...

Imports every operator, sensor, hook and trigger module, and prints each one's error as JSON.
"""

import importlib
import json
import sys
from pathlib import Path

KINDS = {"hooks", "operators", "sensors", "transfers", "triggers"}


def modules_of(package, site_packages):
    for path in sorted(site_packages.joinpath(*package.split(".")).rglob("*.py")):
        parts = path.relative_to(site_packages).with_suffix("").parts
        if path.stem != "__init__" and KINDS.intersection(parts):
            yield ".".join(parts)


def error_of(module):
    try:
        importlib.import_module(module)
    except Exception as error:
        return repr(error)
    return ""


def main(side, site_packages, *packages):
    if side == "headwater":
        importlib.import_module("headwater.compat").install()
    else:
        # Both sides import the very same files.
        sys.path.append(site_packages)
    modules = [name for package in packages for name in modules_of(package, Path(site_packages))]
    errors = {module: error_of(module) for module in modules}
    print(f"\n{json.dumps(errors)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
