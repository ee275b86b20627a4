"""Errors whose message is meant for the user: it names the object, the cause and the fix."""


class HeadwaterError(Exception):
    """A request that cannot be met. Shown without a traceback."""


class NotFoundError(HeadwaterError):
    """The named object does not exist."""


class InvalidError(HeadwaterError):
    """The input is malformed or past a limit."""


class ConflictError(HeadwaterError):
    """The request clashes with what is already there."""


class UnavailableError(HeadwaterError):
    """The store cannot be reached or written at the moment. Trying again may work."""
