"""Where the server listens, as a URL."""

from headwater.model.settings import Settings

_ON_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listening_url(host: str, port: int, has_tls: bool) -> str:
    """A server on every address is named by its loopback one."""
    name = _ON_LOOPBACK.get(host, host)
    return f"http{'s' if has_tls else ''}://{f'[{name}]' if ':' in name else name}:{port}"


def public_url(settings: Settings, listening: str) -> str:
    """Where a secret link may point: not at a `base_url` that may still be Airflow's server."""
    config, base_url = settings.runner.airflow_config, settings.runner.base_url
    airflows = {config.get(section, {}).get("base_url", "") for section in ("webserver", "api")}
    is_borrowed = base_url in {each.strip().rstrip("/") for each in airflows}
    return listening if is_borrowed or base_url.endswith(":0") else base_url
