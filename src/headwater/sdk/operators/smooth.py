"""The operator that only writes a line to its log."""

from headwater.sdk.context import Context
from headwater.sdk.operator import BaseOperator


class SmoothOperator(BaseOperator):
    def execute(self, context: Context) -> None:
        self.log.info("Task %r ran smoothly.", self.task_id)
