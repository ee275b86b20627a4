"""The operator that runs a Bash command or script."""

import functools
import os
import shutil
import tempfile
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, ClassVar

from headwater.sdk.calling import context_to_airflow_vars
from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowException, AirflowSkipException
from headwater.sdk.hooks.subprocess import SubprocessHook, SubprocessResult
from headwater.sdk.operator import BaseOperator

_MAX_INLINE_BYTES = 100_000
"""Linux refuses a single argument of 128 KiB."""


class BashOperator(BaseOperator):
    """Runs a command, and returns the last line of its output."""

    template_fields: Sequence[str] = ("bash_command", "env", "cwd")
    template_fields_renderers: ClassVar[dict[str, str]] = {"bash_command": "bash", "env": "json"}
    template_ext: Sequence[str] = (".sh", ".bash")

    def __init__(
        self,
        *,
        bash_command: str,
        env: dict[str, str] | None = None,
        append_env: bool = False,
        output_encoding: str = "utf-8",
        skip_on_exit_code: int | Container[int] | None = 99,
        skip_exit_code: int | None = None,
        cwd: str | None = None,
        output_processor: Callable[[str], Any] = str,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.append_env = append_env
        self.output_encoding = output_encoding
        self.skip_on_exit_code = exit_codes(
            skip_on_exit_code if skip_exit_code is None else skip_exit_code
        )
        self.cwd = cwd
        self.output_processor = output_processor

    @functools.cached_property
    def subprocess_hook(self) -> SubprocessHook:
        return SubprocessHook()

    def get_env(self, context: Context) -> dict[str, str]:
        inherited = os.environ if self.env is None or self.append_env else {}
        identity = context_to_airflow_vars(context, in_env_var_format=True)
        return {**inherited, **as_environment(self.env or {}), **identity}

    def execute(self, context: Context) -> Any:
        if self.cwd is not None and not os.path.isdir(self.cwd):
            raise AirflowException(
                f"The cwd of task {self.task_id!r}, {str(self.cwd)!r}, is not a folder. Create it "
                "first, or leave cwd out to run in a temporary one."
            )
        code, last_line = run_bash(
            self.subprocess_hook,
            self.bash_command,
            self.get_env(context),
            self.output_encoding,
            self.cwd,
        )
        if code in self.skip_on_exit_code:
            raise AirflowSkipException(f"The command exited with code {code}, which means skip.")
        if code != 0:
            raise AirflowException(f"The command of task {self.task_id!r} {how_it_ended(code)}.")
        return self.output_processor(last_line)

    def on_kill(self) -> None:
        self.subprocess_hook.send_sigterm()


def run_bash(
    hook: SubprocessHook,
    script: object,
    env: Mapping[str, str] | None,
    output_encoding: str,
    cwd: str | None = None,
) -> SubprocessResult:
    if not isinstance(script, str):
        raise TypeError(f"bash_command must be text, but it is a {type(script).__name__}.")
    bash = shutil.which("bash") or "bash"
    source = os.fsencode(script)
    if len(source) <= _MAX_INLINE_BYTES:
        return hook.run_command([bash, "-c", script], env, output_encoding, cwd)
    with tempfile.NamedTemporaryFile(suffix=".sh") as file:
        file.write(source)
        file.flush()
        return hook.run_command([bash, file.name], env, output_encoding, cwd)


def as_environment(values: Mapping[str, object]) -> dict[str, str]:
    """Native rendering turns "3" into 3, and an environment holds only text."""
    return {name: str(value) for name, value in values.items()}


def exit_codes(given: int | Container[int] | None) -> Container[int]:
    if given is None:
        return []
    return given if isinstance(given, Container) else [given]


def how_it_ended(exit_code: int) -> str:
    if exit_code < 0:
        return f"was killed by signal {-exit_code}"
    return f"exited with code {exit_code}"
