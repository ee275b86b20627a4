"""What the same text means in each dialect, with the project's Airflow settings laid over it."""

from collections.abc import Mapping
from datetime import timedelta

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.dialects import Dialect

AirflowConfig = Mapping[str, Mapping[str, str]]

AIRFLOW_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class Meaning(Record, frozen=True):
    default_schedule: timedelta | None
    """The schedule of a DAG that gives none."""
    catchup: bool
    """The catch-up of a DAG that does not say."""
    catchup_covers_events: bool
    """`catchup=True` also asks for asset events that the DAG missed."""
    cron_intervals: bool
    """A cron string means the interval that has just ended, not an instant."""
    delta_intervals: bool
    """The same for a `timedelta` or `relativedelta`."""
    batch_events: bool
    """A run takes all pending events even where one would do."""
    dated: bool
    """Asset and manual runs always have a logical date and an interval."""
    tasks_limited_per_run: bool
    """`max_active_tasks` counts within each run, not across the DAG."""
    default_timezone: str = "UTC"
    """Of naive dates: an IANA name or `system`."""


_V3_4 = Meaning(
    default_schedule=None,
    catchup=False,
    catchup_covers_events=True,
    cron_intervals=False,
    delta_intervals=False,
    batch_events=False,
    dated=False,
    tasks_limited_per_run=True,
)

_MEANINGS = {
    Dialect.V2: Meaning(
        default_schedule=timedelta(days=1),
        catchup=True,
        catchup_covers_events=False,
        cron_intervals=True,
        delta_intervals=True,
        batch_events=True,
        dated=True,
        tasks_limited_per_run=False,
    ),
    Dialect.V3_3: replace(_V3_4, batch_events=True),
    Dialect.V3_4: _V3_4,
}


def meaning(dialect: Dialect, airflow_config: AirflowConfig) -> Meaning:
    """Raise `ValueError` if a setting that should be true or false is neither."""
    base = _MEANINGS[dialect]
    scheduler = airflow_config.get("scheduler", {})
    cron_intervals = _flag(scheduler, "create_cron_data_intervals", base.cron_intervals)
    delta_intervals = _flag(scheduler, "create_delta_data_intervals", base.delta_intervals)
    return replace(
        base,
        catchup=_flag(scheduler, "catchup_by_default", base.catchup),
        cron_intervals=cron_intervals,
        # In Airflow 3 the cron setting also decides for a timedelta; projects' dates rest on it.
        delta_intervals=delta_intervals or (cron_intervals and dialect is not Dialect.V2),
        batch_events=_flag(scheduler, "batch_asset_events", base.batch_events),
        default_timezone=default_timezone(airflow_config),
    )


def default_timezone(airflow_config: AirflowConfig) -> str:
    """The same in every dialect, so it is known while a file is still being imported."""
    name = airflow_config.get("core", {}).get("default_timezone", "").strip()
    return "UTC" if name.lower() in ("", "utc") else name


def _flag(scheduler: Mapping[str, str], key: str, default: bool) -> bool:
    text = scheduler.get(key, "").partition("#")[0].strip().lower()
    if not text:
        return default
    if text not in AIRFLOW_BOOLEANS:
        raise ValueError(
            f"The Airflow setting [scheduler] {key} is {text!r}. Set it to True or False."
        )
    return AIRFLOW_BOOLEANS[text]
