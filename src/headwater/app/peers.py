"""The process of the watchers and forwarders: `python -m headwater.app.peers`.

Its settings are the first line of standard input, and it ends when that input does. It ends at
once, as every position is committed and every resend is safe.
"""

import signal
import sys
import threading

from headwater.app.json_logs import log_as_json
from headwater.app.stores import open_store
from headwater.model.base import decode
from headwater.model.peers import Direction
from headwater.model.settings import Settings
from headwater.operations.peers import active_links
from headwater.peers.duty import Duty
from headwater.peers.forwarder import Forwarder
from headwater.peers.watcher import Watcher
from headwater.store.database import Database


def duties_of(database: Database, settings: Settings) -> list[Duty]:
    with database.read() as tx:
        links = active_links(tx)
    return [
        Watcher(link, database)
        if link.direction is Direction.WATCH
        else Forwarder(link, database, settings.runner.base_url)
        for link in links
    ]


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if not (line := sys.stdin.buffer.readline()):
        return
    settings: Settings = decode(line, Settings)
    if settings.log_format == "json":
        log_as_json()
    for duty in duties_of(open_store(settings), settings):
        threading.Thread(target=duty.run, args=(threading.Event(),), daemon=True).start()
    sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
