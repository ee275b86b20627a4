"""An SMTP server on loopback that keeps what it is sent."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.project import free_port


class MailServer:
    def __init__(self):
        self.envelopes = []
        self.port = free_port()
        self._server = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60)
        self._server.start()

    @property
    def env(self):
        """Airflow's `[smtp]` options that lead here."""
        options = {"HOST": "127.0.0.1", "PORT": str(self.port), "STARTTLS": "False"}
        return {f"AIRFLOW__SMTP__SMTP_{key}": value for key, value in options.items()}

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"

    def close(self):
        self._server.stop()


def message_in(envelope):
    return email.message_from_bytes(envelope.content, policy=email.policy.default)
