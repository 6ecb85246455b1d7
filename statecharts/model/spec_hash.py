"""A hash of an AwsSpec, by which a plan or a Machine tells that its spec or template has changed."""

import hashlib
from functools import cache, lru_cache

import msgspec

from statecharts.model.aws import AwsSpec

_fields = cache(msgspec.structs.fields)


def spec_hash(spec: AwsSpec) -> str:
    """The plan holds an omitted instance type, and plans of format 1 were hashed without that mark."""
    return _hash_of(msgspec.json.encode(spec))


@lru_cache(maxsize=256)
def _hash_of(encoded: bytes) -> str:
    spec = msgspec.structs.replace(msgspec.json.decode(encoded, type=AwsSpec), type_is_omitted=False)
    return hashlib.sha256(msgspec.json.encode(_without_defaults(spec), order="sorted")).hexdigest()[:16]


def _without_defaults(value: object) -> object:
    """Equal values give the same, which msgspec's own omission of defaults, by identity, does not."""
    if isinstance(value, msgspec.Struct):
        given = [field.name for field in _fields(type(value)) if getattr(value, field.name) != field.default]
        return {name: _without_defaults(getattr(value, name)) for name in given}
    return [_without_defaults(item) for item in value] if isinstance(value, tuple) else value
