"""Finding a peer's credentials. They are looked up again after each failure, so they can rotate."""

import os

from headwater.model.errors import HeadwaterError
from headwater.model.peers import Peer
from headwater.operations.secrets import require_connection
from headwater.peers.wire import Login
from headwater.rules.connections import parse_connection
from headwater.store.database import Database


def login_for(peer: Peer, database: Database) -> Login:
    if peer.connection is None:
        name = peer.token_variable or peer.password_variable or ""
        if not (secret := os.environ.get(name, "").strip("\r\n")):
            raise HeadwaterError(f"The environment variable {name} is not set for `headwater up`.")
        return Login(secret, peer.username)
    if text := os.environ.get(f"AIRFLOW_CONN_{peer.connection.upper()}"):
        connection = parse_connection(peer.connection, text)
    else:
        with database.read() as tx:
            connection = require_connection(tx, peer.connection)
    if not connection.password:
        raise HeadwaterError(
            f"Connection {peer.connection!r} has no password. Give it a login and a password, "
            "or a token as its password and no login."
        )
    return Login(connection.password, connection.login or None)
