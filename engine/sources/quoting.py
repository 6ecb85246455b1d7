"""Makes another program's message one short line."""

from statecharts.model.scrubbing import scrubbed

LONGEST = 400


def quoted(text: str) -> str:
    """It is scrubbed before it is cut, since the start of a key may no longer look like one."""
    line = scrubbed(" ".join(text[: 4 * LONGEST].split()))
    return line if len(line) <= LONGEST else f"{line[: LONGEST - 3]}..."
