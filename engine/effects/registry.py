"""Finds the handler of each effect: the function anywhere in this package that is marked with `handles`."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from engine.effects.context import Context, Done, Memory
from statecharts.model.effects import BaseEffect

E = TypeVar("E", bound=BaseEffect)
Handler = Callable[[Context, E, Memory], Awaitable[Done]]

_marked: dict[type[BaseEffect], Handler[Any]] = {}


def handles(*types: type[E]) -> Callable[[Handler[E]], Handler[E]]:
    def mark(handler: Handler[E]) -> Handler[E]:
        _marked.update(dict.fromkeys(types, handler))
        return handler

    return mark


@cache
def handlers() -> dict[type[BaseEffect], Handler[Any]]:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)
    return _marked
