"""Builds plain values from YAML, within limits, and without YAML 1.1's guesses.

Only `true`, `false`, `null` and decimal integers are anything but text. So a time, `no`, `012`, `12:30` or
`1.10` stays as it was written, even where an editor has dropped the quotes.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

DEEPEST = 100
TOO_DEEP = f"it nests more than {DEEPEST} levels deep"
MOST_ALIASED = 100_000  # values that aliases stand for, in one input
CHARACTERS = 32  # of an aliased text, that count as one more value
MOST_VALUES = 5_000_000  # in one file
DOCUMENT = 50  # what a document costs, in values
ITEM = 10  # and an item of a List
CONSTANTS = {"true": True, "false": False, "null": None, "Null": None, "NULL": None, "~": None, "": None}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
SWITCHES = {
    "encrypted",
    "publicIp",
    "publicIP",
    "deleteOnTermination",
    "paused",
    "unschedulable",
    "controller",
}
POSITIONS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

Unread = Mapping[str, Collection[str]]  # keys whose values are passed over, by the key above them


class Broken(Exception):
    """Never quotes the text, which may be a Secret's."""

    def __init__(self, problem: str, line: int = 0) -> None:
        super().__init__(problem)
        self.line = line


@dataclass
class Allowance:
    """Shared by documents, since many that each keep to a limit cost as much as one that does not."""

    aliased: int = MOST_ALIASED
    values: int = MOST_VALUES

    def spend(self, values: int) -> None:
        self.values -= values
        if self.values < 0:
            limits = f"{MOST_VALUES:,} values or {MOST_VALUES // DOCUMENT:,} documents"
            raise Broken(f"it holds more than {limits}")


def documents(text: str, allowance: Allowance, unread: Unread) -> Iterator[Any]:
    loader = yaml.CSafeLoader(text)
    try:
        while event := loader.get_event():
            if type(event) is yaml.DocumentStartEvent:
                yield from _Builder(loader, allowance, unread).roots()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        problem = re.sub(r" '.{2,}'", "", error.problem or "")
        problem = TOO_DEEP if "nesting depth" in problem else f"it is not valid YAML: {problem}"
        raise Broken(problem, line) from None
    except yaml.YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise Broken("it holds characters that YAML does not allow", line) from None


class _Builder:
    def __init__(self, loader: Any, allowance: Allowance, unread: Unread) -> None:
        self._allowance = allowance
        self._unread = unread
        self._next = loader.get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._built = 0

    def roots(self) -> Iterator[Any]:
        """Appended outputs have no `---` between them: a top key that comes again begins the next."""
        event = self._next()
        if type(event) is not yaml.MappingStartEvent:
            yield self._value(event, 0)
            return
        root: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if (key := self._key(event)) in root:
                self._allowance.spend(DOCUMENT)
                yield root
                root = {}
            root[key] = self._value(self._next(), 1, key)
        yield root

    def _value(self, event: Any, depth: int, key: str = "") -> Any:
        sort, before = type(event), self._built
        self._built += 1
        self._allowance.spend(1)
        value: Any
        if sort is yaml.ScalarEvent:
            value = event.value
            self._built += len(value) // CHARACTERS
            if event.implicit[0]:
                value = int(value) if INTEGER.fullmatch(value) else CONSTANTS.get(value, value)
        elif sort is yaml.AliasEvent:
            return self._alias(event)
        elif depth > DEEPEST:
            raise Broken(TOO_DEEP, _line(event))
        elif sort is yaml.MappingStartEvent:
            value = self._mapping(depth + 1, self._unread.get(key, ()))
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._built - before
        return value

    def _mapping(self, depth: int, unread: Collection[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, written = self._key(event), self._next()
            if key in unread:
                self._skip(written, depth)
                continue
            value = self._value(written, depth, key)
            if key in SWITCHES and type(written) is yaml.ScalarEvent and written.implicit[0]:
                value = POSITIONS.get(written.value.lower(), value)
            if found.setdefault(key, value) is not value and found[key] != value:
                raise Broken("a key comes twice, with different values", _line(event))
        if "<<" in found:
            bases = found.pop("<<")
            for base in bases if isinstance(bases, list) else [bases]:
                found = base | found if isinstance(base, dict) else found
        return found

    def _skip(self, event: Any, depth: int) -> None:
        """Takes the events of one value. It builds only what has an anchor, since an alias may follow."""
        level = depth
        while True:
            sort = type(event)
            if sort is yaml.MappingEndEvent or sort is yaml.SequenceEndEvent:
                level -= 1
            elif event.anchor or level > DEEPEST:
                self._value(event, level)
            elif sort is not yaml.ScalarEvent:
                level += 1
            if level == depth:
                return
            event = self._next()

    def _key(self, event: Any) -> str:
        if type(event) is not yaml.ScalarEvent:
            raise Broken("a key is not text. Is it a template that was never filled in?", _line(event))
        self._built += len(event.value) // CHARACTERS
        return str(event.value)

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise Broken("an alias has no anchor before it", _line(event))
        value, size = self._anchors[event.anchor]
        self._built += size
        self._allowance.aliased -= size
        if self._allowance.aliased < 0:
            raise Broken(f"its aliases stand for more than {MOST_ALIASED:,} values", _line(event))
        return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
