"""The scheduler's work that belongs to no run or DAG, named so that a fault can be laid to it."""

from datetime import timedelta

from headwater.model.base import Record

REST = timedelta(minutes=5)
"""How long a duty is left alone after a fault. What it owes stays in the store meanwhile."""


class Duty(Record, frozen=True):
    description: str


OUTBOX = Duty("The sending of alerts")
TRIGGERS = Duty("The running of triggers")


def of_alert(alert_id: int) -> Duty:
    return Duty(f"Alert {alert_id}")


def of_callback(callback_id: int, dag_run_id: int) -> Duty:
    return Duty(f"Callback {callback_id}, of the run whose id is {dag_run_id},")


def of_freshness(uri: str) -> Duty:
    return Duty(f"The freshness of {uri}")


def of_watcher(uri: str) -> Duty:
    return Duty(f"The watching of {uri}")
