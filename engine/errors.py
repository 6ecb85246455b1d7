"""Errors that a person can act on. The command line prints them as one line and exits with status 2."""


class UserError(Exception):
    """A bad call, bad input or missing prerequisite. The message names the cause and holds no secret."""


class Unreachable(UserError):
    """A server did not answer. The message names its address and the cause."""
