"""The sensor that asks a Bash command."""

import functools
from collections.abc import Sequence
from typing import Any

from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowFailException
from headwater.sdk.hooks.subprocess import SubprocessHook
from headwater.sdk.operators.bash import as_environment, how_it_ended, run_bash
from headwater.sdk.sensors.base import BaseSensorOperator


class BashSensor(BaseSensorOperator):
    """Waits until the command exits with 0. Given `retry_exit_code`, any third code fails it."""

    template_fields: Sequence[str] = ("bash_command", "env")

    def __init__(
        self,
        *,
        bash_command: str,
        env: dict[str, str] | None = None,
        output_encoding: str = "utf-8",
        retry_exit_code: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.output_encoding = output_encoding
        self.retry_exit_code = retry_exit_code

    @functools.cached_property
    def subprocess_hook(self) -> SubprocessHook:
        return SubprocessHook()

    def poke(self, context: Context) -> bool:
        env = None if self.env is None else as_environment(self.env)
        code, _ = run_bash(self.subprocess_hook, self.bash_command, env, self.output_encoding)
        if self.retry_exit_code is not None and code not in (0, self.retry_exit_code):
            raise AirflowFailException(
                f"The command of sensor {self.task_id!r} {how_it_ended(code)}, "
                f"and its retry_exit_code is {self.retry_exit_code}."
            )
        return code == 0

    def on_kill(self) -> None:
        self.subprocess_hook.send_sigterm()
