"""Deferred tasks, each with a trigger of its author's own running in the trigger process."""

from collections.abc import Iterator

from bench.figures import Figure
from bench.trial import SQLITE, Trial
from bench.waits import measure_waits

SYSTEMS = (SQLITE,)
DEFINITIONS = """
import asyncio, os
from airflow.sdk import BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Nap(BaseTrigger):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def serialize(self):
        return f"{__name__}.Nap", {"seconds": self.seconds}

    async def run(self):
        with open(os.environ["STAMPS"], "a") as stamps:
            print("started", file=stamps)
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.seconds)

class Napper(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Nap(86_400), method_name="wake")

    def wake(self, context, event):
        return event

def wait(task_id, number):
    Napper(task_id=task_id)
"""


def measure(trial: Trial) -> Iterator[Figure]:
    return measure_waits(trial, DEFINITIONS, stamped=True)
