"""Matches the keys of a providerSpec to its fields as Go's JSON decoding does: in any letter case.

A providerSpec has no schema, so the API server keeps each key as it was written, and serves them sorted.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import inspect

from engine.apis.meta import Raw

Fields = dict[str, tuple[str, Any]]  # by folded name: the API's own spelling, and the fields inside


def other_spellings(raw: Raw, fields: Fields) -> dict[str, str]:
    """For each top-level field that is spelled otherwise, the key that a patch must write to take effect."""
    last = {fields[_fold(key)][0]: key for key in sorted(raw, key=str) if _fold(key) in fields}
    return {name: key for name, key in last.items() if name != key}


def respelled(raw: Any, fields: Fields) -> Any:
    """With each known key as the API spells it. Of two spellings the later wins, and objects are merged."""
    if isinstance(raw, list) and fields:
        return [respelled(item, fields) for item in raw]
    if not isinstance(raw, dict) or not fields:
        return raw
    found: Raw = {}
    for key in sorted(raw, key=str):
        if raw[key] is not None and (field := fields.get(_fold(key))):
            name, inner = field
            found[name] = _merged(found.get(name), respelled(raw[key], inner))
    return found


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}


def unknown_keys(raw: object, fields: Fields, path: str) -> Iterator[str]:
    if isinstance(raw, list) and fields:
        for number, item in enumerate(raw):
            yield from unknown_keys(item, fields, f"{path}[{number}]")
    elif isinstance(raw, dict) and fields:
        for key, value in raw.items():
            if field := fields.get(_fold(key)):
                yield from unknown_keys(value, field[1], f"{path}.{key}")
            else:
                yield f"{path}.{key}"


def _fold(key: object) -> str:
    return str(key).lower()


def fields_of(shape: inspect.Type) -> Fields:
    match shape:
        case inspect.UnionType():
            return fields_of(shape.types[0])
        case inspect.VarTupleType():
            return fields_of(shape.item_type)
        case inspect.StructType():
            types = {field.encode_name: field.type for field in shape.fields}
            return {_fold(name): (name, fields_of(type)) for name, type in types.items()}
    return {}
