"""What a server tells whoever started it: its address, and how to sign in."""

from datetime import UTC, datetime

from headwater.model.base import Record
from headwater.model.runs import DagStatus
from headwater.model.settings import Settings
from headwater.operations.logins import ADMIN, ensure_admin
from headwater.operations.sessions import first_admin, sign_in_link
from headwater.project.addresses import public_url
from headwater.store.dags import list_dags
from headwater.store.database import Database


class Ready(Record, frozen=True):
    url: str
    generated_password: str | None
    dags: tuple[str, ...]
    paused: tuple[str, ...]
    sign_in_link: str


def prepare_welcome(settings: Settings, database: Database, url: str) -> Ready:
    """The password is made only when it can be shown."""
    with database.write() as tx:
        password = ensure_admin(tx, settings.admin_password)
        link = sign_in_link(
            tx, public_url(settings, url), first_admin(tx, ADMIN), datetime.now(UTC)
        )
        dags = [dag for dag in list_dags(tx) if dag.status is DagStatus.LOADED]
    paused = tuple(dag.dag_id for dag in dags if dag.paused)
    return Ready(url, password, tuple(dag.dag_id for dag in dags), paused, link)
