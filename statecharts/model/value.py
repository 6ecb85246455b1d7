"""The base of everything that is stored inside a record."""

from msgspec import Struct


class Value(Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """No value refers to itself, so the garbage collector need not track them."""
