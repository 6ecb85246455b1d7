"""Reads durations such as 1h30m, wherever they stand: in options, annotations and fields of objects.

The syntax is that of Go's `time.ParseDuration`, without negative durations. In our own options and
annotations, a duration may also count days, and have a space before a unit. Kubernetes refuses both, so they
are refused in a field that it parses too.
"""

import re

GO_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
UNITS = GO_UNITS | {"d": 86400}
TEN_YEARS = 3650 * UNITS["d"]  # the most that an option or an annotation may ask for
NUMBER = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
GO_PART = f"{NUMBER}({'|'.join(GO_UNITS)})"
OWN_PART = f"{NUMBER} ?({'|'.join(UNITS)})"


def parse_duration(text: str, as_in_go: bool = False) -> float | None:
    """Gives seconds, or None if the text is not a duration."""
    part = GO_PART if as_in_go else OWN_PART
    if not re.fullmatch(rf"\+?(?:0|(?:{part})+)", text):
        return None
    return sum((float(number) * UNITS[unit] for number, unit in re.findall(part, text)), 0.0)
