"""The HTTP application, served on loopback by a thread of this process."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from headwater.app.server.serving import application_for, server_config


@contextmanager
def serving(database, settings, app=None):
    """Gives a client with no login."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Without this, each answer waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(server_config(app or application_for(database, settings), settings))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()
