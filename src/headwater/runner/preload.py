"""What the zygote does once so that no import and no task has to."""

import contextlib
import importlib
import typing

from headwater import compat
from headwater.model.forking import Fork, Import, ServeTriggers
from headwater.model.framing import Reply
from headwater.model.jobs import Job, JobReport, TaskReport
from headwater.model.queries import AnyQuery, answer_type
from headwater.runner.channel import prepare_decoders

_MODULES = (
    "headwater.runner.warm_parent",
    "headwater.runner.jobs",
    "headwater.compat.table",
    "headwater.sdk.assets",
    "headwater.sdk.configuration",
    "headwater.sdk.enums",
    "headwater.sdk.homes",
    "headwater.sdk.decorators",
    "headwater.sdk.operators.bash",
    "headwater.sdk.operators.empty",
    "headwater.sdk.operators.python",
)


def preload() -> None:
    compat.install()
    for name in _MODULES:
        # A module that is broken fails again where it is needed, and is reported there.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    questions = (*typing.get_args(AnyQuery), TaskReport, JobReport)
    prepare_decoders(Fork, Import | ServeTriggers, Job, Reply, *map(answer_type, questions))
