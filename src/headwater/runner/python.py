"""`headwater python`: the interpreter, with the `airflow` names and the project's helpers."""

import code
import os
import runpy
import socket
import sys
from types import ModuleType

from headwater import compat
from headwater.model.base import decode
from headwater.model.settings import RunnerSettings
from headwater.runner import project_imports
from headwater.runner.channel import SocketChannel
from headwater.sdk import channel

_USAGE = "Usage: headwater python [SCRIPT | -m MODULE | -c CODE | -] [ARGUMENTS]"


def _join_project() -> None:
    # Taken out of the environment, since a child would not inherit the socket that they name.
    encoded = os.environ.pop("HEADWATER_RUNNER_SETTINGS", None)
    descriptor = os.environ.pop("HEADWATER_CHANNEL_FD", None)
    if encoded is None:
        return
    settings: RunnerSettings = decode(encoded, RunnerSettings)
    os.environ["AIRFLOW_HOME"] = settings.project_folder
    project_imports.enable(settings)
    if descriptor is not None:
        channel.connect(SocketChannel(socket.socket(fileno=int(descriptor)), settings))


def _run_text(source: str, name: str) -> None:
    sys.modules["__main__"] = module = ModuleType("__main__")
    exec(compile(source, name, "exec", dont_inherit=True), vars(module))


def _run(arguments: list[str]) -> None:
    match arguments:
        case [] if sys.stdin.isatty():
            code.interact(banner="Python, with the airflow names provided by Headwater", exitmsg="")
        case [] | ["-", *_]:
            sys.argv = arguments or [""]
            _run_text(sys.stdin.read(), "<stdin>")
        case ["-c", source, *rest]:
            sys.argv = ["-c", *rest]
            _run_text(source, "<string>")
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [option, *_] if option.startswith("-"):
            print(f"{option} is not understood here. {_USAGE}", file=sys.stderr)
            sys.exit(2)
        case [script, *_] if not os.path.exists(script):
            print(f"{script} does not exist. {_USAGE}", file=sys.stderr)
            sys.exit(2)
        case [script, *_]:
            sys.argv = arguments
            sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
            runpy.run_path(os.path.abspath(script), run_name="__main__")


if __name__ == "__main__":
    compat.install()
    _join_project()
    _run(sys.argv[1:])
