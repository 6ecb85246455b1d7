"""How long to wait before trying again."""

import random


def backoff(attempt: int, first: float = 0.5, longest: float = 30) -> float:
    """Doubles from `first`. The jitter keeps those who failed together from returning together."""
    return min(first * 2.0 ** min(attempt - 1, 20), longest) * random.uniform(0.8, 1)
