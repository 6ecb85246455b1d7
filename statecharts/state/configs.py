"""The objects that configure a whole cluster."""

from typing import TypeVar

from statecharts.model.configs import BaseConfig, Config

C = TypeVar("C", bound=BaseConfig)


class Configs(dict[str, dict[str, Config]]):
    """By kind, then name."""

    def all(self, type: type[C]) -> list[C]:
        return [each for each in self.get(type.kind, {}).values() if isinstance(each, type)]

    def one(self, type: type[C]) -> C | None:
        """For a kind of which a cluster has one."""
        return next(iter(self.all(type)), None)

    def named(self, type: type[C], name: str) -> C | None:
        found = self.get(type.kind, {}).get(name)
        return found if isinstance(found, type) else None
