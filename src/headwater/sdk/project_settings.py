"""What the project's own Airflow settings say, without Airflow's defaults laid under them."""

from headwater.sdk import channel


def airflow_setting(section: str, key: str, default: str = "") -> str:
    connected = channel.connected()
    stated = connected.settings.airflow_config.get(section, {}) if connected else {}
    return stated.get(key) or default


def airflow_flag(section: str, key: str, default: bool) -> bool:
    text = airflow_setting(section, key).partition("#")[0].strip().lower()
    return text in ("true", "t", "1") if text else default


def has_workers() -> bool:
    connected = channel.connected()
    return connected is not None and connected.settings.has_workers
