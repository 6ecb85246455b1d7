"""Makes another program's message fit to be stored: one short line, without what looks like a secret."""

import re

LONGEST = 400
SECRETS = re.compile(
    r"(?i:(?:password|passwd|token|secret_?(?:access_?)?key|signature|authorization|user_?data)"
    r"""[\\"']*\s?[=:]\s?[\\"']*(?:(?:Bearer|Basic) )?|Bearer )(?P<value>[^\s"'&,]+)"""
    r"|(?<=://)(?P<login>[^/\s]+)(?=@)"
    r"|(?P<key>\bA[KS]IA[A-Z0-9]{16}\b|sha256~[\w-]+|eyJ[\w.-]{20,}|-----BEGIN.*"
    r"|(?=[\w+/-]*[A-Z][a-z]*[0-9])[A-Za-z0-9+/_-]{40,}=*)"
)


def quoted(text: str) -> str:
    line = SECRETS.sub(_hidden, " ".join(text[: 4 * LONGEST].split()))
    return line if len(line) <= LONGEST else f"{line[: LONGEST - 3]}..."


def _hidden(found: re.Match[str]) -> str:
    return found[0][: found.start(found.lastgroup or 0) - found.start()] + "(hidden)"
