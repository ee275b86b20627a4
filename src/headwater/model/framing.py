"""Messages on a stream socket: a four-byte length, then an encoded envelope."""

import struct

import msgspec

from headwater.model.base import Variant, encode
from headwater.model.errors import InvalidError
from headwater.model.jobs import JobReport, TaskReport, TriggerFired
from headwater.model.limits import MAX_MESSAGE_BYTES
from headwater.model.queries import AnyQuery

HEADER = struct.Struct("!I")

Question = AnyQuery | TaskReport | JobReport | TriggerFired

UNANSWERED = 0
"""The id of a request whose sender does not wait for the answer."""


class Request(Variant, frozen=True):
    id: int
    question: Question


class Reply(Variant, frozen=True):
    id: int
    value: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    error_class: str | None = None
    """The name of a class in `headwater.model.errors`."""


def frame(message: object) -> bytes:
    body = encode(message)
    if len(body) > MAX_MESSAGE_BYTES:
        raise InvalidError(
            f"A message of {len(body):,} bytes is past the limit of {MAX_MESSAGE_BYTES:,}."
        )
    return HEADER.pack(len(body)) + body
