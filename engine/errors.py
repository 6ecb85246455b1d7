"""Errors that a person can act on. The command line prints them as one line and exits with status 2."""

import os
import re
import socket
import ssl


class UserError(Exception):
    """A bad call, bad input or missing prerequisite. The message names the cause and holds no secret."""


class NoSuchName(UserError):
    """The object that a command was asked about is not in what it read."""


class Unreachable(UserError):
    """A server did not answer. The message names its address and the cause."""


def without_password(text: str) -> str:
    """Hides whatever stands before the host in each URL: a lone name there is a token."""
    return re.sub(r"(?<=://)\S*@", "***@", text)


def cause_of(error: BaseException) -> str:
    """The operating system's words for why a connection failed, where there are any."""
    seen: BaseException | None = error
    while seen:
        if isinstance(seen, ssl.SSLError):
            return str(getattr(seen, "verify_message", None) or getattr(seen, "reason", None) or "TLS failed")
        if isinstance(seen, socket.gaierror):
            return "the name does not resolve"
        if isinstance(seen, TimeoutError):
            return "timed out"
        if isinstance(seen, OSError) and seen.errno and seen.errno > 1:
            return os.strerror(seen.errno).lower()
        seen = seen.__cause__ or seen.__context__
    return without_password(str(error)) or type(error).__name__


class Fenced(Exception):
    """The stream is no longer as this process left it."""
