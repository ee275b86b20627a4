"""Errors whose message is meant for the user: it names the object, the cause and the fix."""


class HeadwaterError(Exception):
    """A request that cannot be met. Shown without a traceback."""


class NotFoundError(HeadwaterError):
    """The named object does not exist."""


class InvalidError(HeadwaterError):
    """The input is malformed or past a limit."""


class CheckFailedError(InvalidError):
    """An event is well formed, but fails a blocking check of its asset."""


class ConflictError(HeadwaterError):
    """The request clashes with what is already there."""


class DeposedError(ConflictError):
    """A scheduler has found that it no longer leads."""

    def __init__(self) -> None:
        super().__init__("Another scheduler has taken over this store.")


class UnavailableError(HeadwaterError):
    """The store cannot be reached or written at the moment. Trying again may work."""


class TooLargeError(InvalidError):
    """The input has more bytes than its limit."""


class TooDeepError(InvalidError):
    """The input is nested deeper than its limit."""


class LoginError(HeadwaterError):
    """There is no login, or it is wrong or has run out."""


class ForbiddenError(HeadwaterError):
    """The caller is known, and may not do this."""


class ThrottledError(HeadwaterError):
    """There have been too many wrong passwords from one address."""

    def __init__(self, wait_seconds: int) -> None:
        super().__init__(f"Too many wrong passwords. Try again in {wait_seconds} s.")
        self.wait_seconds = wait_seconds
