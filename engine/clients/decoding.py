"""Decodes the API server's JSON. It takes objects that are nested ten times deeper than Python can follow."""

import re
from typing import Any

import msgspec

DEEPEST = 100
TOKENS = re.compile(rb'"(?:[^"\\]+|\\.)*+"|[\[\]{}]')


def decoded(data: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(data, type=dict[str, Any])
    except RecursionError:  # one such object must not hide the others of its list
        return msgspec.json.decode(_flattened(data), type=dict[str, Any])


def _flattened(data: bytes) -> bytes:
    kept, depth, start = [], 0, 0
    for token in TOKENS.finditer(data):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == DEEPEST:
                kept += [data[start : token.start()], b'"(nested too deeply)"']
        elif token[0] in (b"]", b"}"):
            start = token.end() if depth == DEEPEST else start
            depth -= 1
    return b"".join([*kept, data[start:]])
