"""What the pages share for as long as the server runs."""

import threading

from headwater.model.findings import Finding
from headwater.model.settings import Settings
from headwater.operations.findings import project_findings
from headwater.operations.survey import Atlas
from headwater.store import dags
from headwater.store.database import Database, Transaction
from headwater.web.live import ChangeSignal


class Site:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self.atlas = Atlas()
        self.signal = ChangeSignal(database)
        self._lock = threading.Lock()
        self._findings: tuple[object, list[Finding]] | None = None

    def findings(self, tx: Transaction) -> list[Finding]:
        """Worked out again only after a file has been loaded or removed."""
        files = dags.list_files(tx)
        with self._lock:
            if self._findings is None or self._findings[0] != files:
                self._findings = files, project_findings(tx, self.settings.ignore_findings)
            return self._findings[1]
