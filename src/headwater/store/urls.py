"""Reading the URL of a store, and showing it without its secrets."""

import re

import sqlalchemy as sa

from headwater.model.errors import HeadwaterError

IN_MEMORY = ":memory:"
_SECRET_OPTIONS = ("password", "sslpassword")
_SEVERAL_HOSTS = re.compile(
    r"(?P<before>postgres[\w+]*://(?:[^@/]*@)?)(?P<hosts>[^@/?,]*,[^@/?]*)(?P<after>[/?][^@]*)?"
)
_ADDRESS = re.compile(r"(?:\[(?P<v6>[^]]+)\]|(?P<name>[^:]+))(?::(?P<port>\d+))?")


def parse_url(url: str) -> sa.URL:
    try:
        parsed = (
            _with_hosts(found) if (found := _SEVERAL_HOSTS.fullmatch(url)) else sa.make_url(url)
        )
    except (sa.exc.ArgumentError, ValueError):
        raise HeadwaterError(
            "The database URL is malformed. Write it like postgresql://user:password@host/name."
        ) from None
    backend = parsed.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if backend == "sqlite" and parsed.database not in (None, "", IN_MEMORY):
        return parsed.set(drivername="sqlite")
    raise HeadwaterError(
        f"The database URL {label_of(parsed)} cannot be used. "
        "Headwater keeps its store in a SQLite file or in PostgreSQL."
    )


def label_of(url: sa.URL) -> str:
    return url.difference_update_query(_SECRET_OPTIONS).render_as_string(hide_password=True)


def _with_hosts(url: re.Match[str]) -> sa.URL:
    """PostgreSQL's `a:5432,b:5433`, which SQLAlchemy takes only as options."""
    hosts, ports = [], []
    for each in url["hosts"].split(","):
        if (address := _ADDRESS.fullmatch(each)) is None:
            raise ValueError(each)
        hosts.append(address["v6"] or address["name"])
        ports.append(address["port"] or "5432")
    rest = sa.make_url(url["before"] + (url["after"] or ""))
    return rest.update_query_dict({"host": ",".join(hosts), "port": ",".join(ports)})
