"""The base of everything that is stored inside a record."""

from msgspec import Struct


class Value(Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass
