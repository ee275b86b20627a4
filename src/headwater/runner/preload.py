"""What the zygote does once so that no import and no task has to."""

import importlib
import typing

from headwater import compat
from headwater.model.forking import Fork, Import, ServeAlert, ServeTriggers
from headwater.model.framing import Reply
from headwater.model.jobs import Job, JobReport, TaskReport
from headwater.model.queries import AnyQuery, answer_type
from headwater.runner.channel import prepare_decoders
from headwater.runner.job_process import Order
from headwater.runner.rehearsal import rehearse

_MODULES = (
    "croniter",
    "headwater.runner.warm_parent",
    "headwater.compat.table",
    "headwater.sdk.assets",
    "headwater.sdk.configuration",
    "headwater.sdk.enums",
    "headwater.sdk.homes",
    "headwater.sdk.decorators.task",
    "headwater.sdk.decorators.task_group",
    "headwater.sdk.validation",
    "headwater.sdk.operators.bash",
    "headwater.sdk.operators.empty",
    "headwater.sdk.operators.python",
)


def preload() -> None:
    compat.install()
    for name in _MODULES:
        importlib.import_module(name)
    questions = (*typing.get_args(AnyQuery), TaskReport, JobReport)
    roles = Import | ServeTriggers | ServeAlert
    prepare_decoders(Fork, roles, Job, Order, Reply, *map(answer_type, questions))
    rehearse()
