"""Hides what looks like a password, a key or a token in another program's text.

Each pattern starts at a fixed word or at the start of one, and consumes what it has scanned or scans a
bounded length. So the time is linear in the text. Scrubbing a text twice changes nothing more.
"""

import re
from functools import lru_cache

HIDDEN = "(hidden)"
LONGEST_REMEMBERED = 500
LONGEST_QUOTED = 400

# A name, a UID, or a label's key or value. It identifies something, and is left alone whatever it looks like.
IDENTIFIER = re.compile(r"(?:[a-z0-9.-]{1,253}/)?[\w.-]{0,63}|[a-z0-9.-]{1,253}")

# How the name of a secret ends. It may begin with anything, as in DB_PASSWORD or sessionToken.
SECRET_NAME = (
    r"pass(?:word|wd|phrase|code)|[_.]pass|pwd|token|signature|authorization|user_?data|dockerconfigjson"
    r"|(?:client|api|app|consumer|shared|webhook)[_-]?secret|_secret"
    r"|(?:api|access|secret|private|account|client|license|encryption|signing|master)[_-]?key(?:[_-]?data)?"
)
# These also end the names of objects, which Go's errors follow with a colon and a space.
AMBIGUOUS_NAME = r"secret|credentials?|user-data|\b(?:auth|pass|sig|jwt)"
# After "cannot get a token: ", such a word begins the next error. It is no value.
NEXT_ERROR = (
    r"(?:cannot|context|could|error|expired|failed|forbidden|invalid|must|no|not|open|required|the|unable"
    r"|unauthorized|unexpected)\b(?![^\s:,.])"
)
QUOTE = r"""\\{0,7}["']"""
SCHEME = r"(?:Bearer|Basic|Digest|Negotiate|NTLM|Token) +"
VALUE = r"""\(hidden\)|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|\\+"[^"\n]*+"?|[^\s"']++"""

NAMED_VALUE = re.compile(
    rf"""(?:
        (?:{SECRET_NAME}|{AMBIGUOUS_NAME})(?:(?:{QUOTE})?[ \t]*+=>?[ \t]*+|{QUOTE}[ \t]*+:\s*+|%3D)
      | (?:{SECRET_NAME})(?:[ \t]*+:[ \t]*+(?!{NEXT_ERROR})|>(?=[^<\s]))
      | (?:{AMBIGUOUS_NAME}):(?=\S)
      | (?<![\w-])--?[\w-]{{0,40}}?(?:{SECRET_NAME}|secret|creds|(?<=-)pass)[ \t]++(?!-)
      | (?<![\w-])(?:-u|--(?:proxy-)?user)[ =][^\s:]{{1,100}}:
      | \bBearer[ ]++(?!token\b)
      | authorization[ ]failure[ ]message:[ ]
    )(?:{SCHEME.replace(" ", "[ ]")})?+(?P<secret>{VALUE})""",
    re.IGNORECASE | re.VERBOSE,
)
KNOWN_FORM = re.compile(
    r"-----BEGIN(?s:.*?)(?:-----END[ A-Z]{0,40}-----|\Z)"
    r"|\b(?:A[KS]IA[A-Z0-9]{16}\b|sha256~[\w-]+|eyJ[\w.-]{20,}|(?:gh[opsur]_|github_pat_|glpat-|xox[a-z]-)[\w-]{10,})"
    r"|(?<=\bdata:)[\w/+;=.-]{0,100},[^\s\"']+"  # a file's contents, as Ignition gives them
    r"|(?<=\b[Cc]ookie: )[^\n\"']+"
    r"|(?<=hooks\.slack\.com/)[\w/]+"
)
AFTER_SCHEME = re.compile(r"(?<=://)(?:(?!://)\S)+")
USER = re.compile(r"[^/:@\[]*:(?!\d+(?:[/?#]|\W*$)|\W*$)")  # so what follows is neither a port nor nothing
LOGIN_WITHOUT_SCHEME = re.compile(r"(?<![^\s\"'=(])[\w.-]{1,100}:(?P<secret>[^\s/]{1,256})@(?!sha256:)")
LONG_WORD = re.compile(r"[A-Za-z0-9+/_-]{40,}=*")


def scrubbed(text: str) -> str:
    return _remembered(text) if len(text) <= LONGEST_REMEMBERED else _scrubbed(text)


def quoted(text: str) -> str:
    """As one short line. It is scrubbed before it is cut, since the start of a key may not look like one."""
    line = scrubbed(" ".join(text[: 4 * LONGEST_QUOTED].split()))
    return line if len(line) <= LONGEST_QUOTED else f"{line[: LONGEST_QUOTED - 3]}..."


def _scrubbed(text: str) -> str:
    if IDENTIFIER.fullmatch(text):
        return text
    clean = AFTER_SCHEME.sub(_without_login, KNOWN_FORM.sub(HIDDEN, text))
    clean = NAMED_VALUE.sub(_without_secret, clean)
    if "@" in clean:
        clean = LOGIN_WITHOUT_SCHEME.sub(_without_secret, clean)
    if " " in clean:  # a lone word may be an id, such as another cloud's providerID
        clean = LONG_WORD.sub(_unless_random, clean)
    return clean


_remembered = lru_cache(maxsize=16_384)(_scrubbed)


def _without_secret(found: re.Match[str]) -> str:
    start, end = (at - found.start() for at in found.span("secret"))
    return found[0][:start] + HIDDEN + found[0][end:]


def _without_login(found: re.Match[str]) -> str:
    """A lone name before the host is a token. A password may hold a slash or an @, or have been cut short."""
    rest = found[0]
    user = USER.match(rest)
    login, at, _ = (rest if user else rest.partition("/")[0]).rpartition("@")
    if at:
        return rest if login == "***" else HIDDEN + rest[len(login) :]
    return HIDDEN if user else rest


def _unless_random(found: re.Match[str]) -> str:
    """Paths, ARNs and hashes have far fewer capitals than Base64 has."""
    word = found[0]
    is_random = sum(map(str.isupper, word)) * 5 >= len(word) and any(map(str.isdigit, word))
    return HIDDEN if is_random else word
