"""Makes JSON safe to show: text from a cluster can neither steer a terminal nor turn a line around."""

import json
import re

BEYOND_ASCII = re.compile(r"[^\x00-\x7e]")


def escaped(data: bytes) -> bytes:
    """The same value. An encoder escapes only the controls below the space."""
    if data.isascii() and b"\x7f" not in data:
        return data
    return BEYOND_ASCII.sub(_escape, data.decode()).encode()


def _escape(found: re.Match[str]) -> str:
    return found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1]
