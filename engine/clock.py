"""The time of day. All of the engine reads it here, through `time.time`, which a simulation can replace."""

import time
from datetime import UTC, datetime


def now() -> datetime:
    return datetime.fromtimestamp(time.time(), UTC)


def stamp() -> str:
    """As Kubernetes writes a time."""
    return now().strftime("%Y-%m-%dT%H:%M:%SZ")
