"""What EC2 has said about instances, and about their absence."""

from datetime import datetime, timedelta

from statecharts.model.ec2 import InstanceView
from statecharts.state.index import Key, Store

# AWS advises allowing this long for reads to become consistent.
CONSISTENCY_WINDOW = timedelta(minutes=5)


class Instances(Store[InstanceView]):
    """Found by name, token and ip."""

    def __init__(self) -> None:
        super().__init__(_keys)
        self.missed: dict[str, tuple[datetime, datetime]] = {}  # first and last of an unbroken row of misses
        self.unlisted: dict[str, datetime] = {}  # the first miss, even while a Ready Node speaks against it
        self.released: dict[str, datetime] = {}  # when its Machine went, until EC2 has been asked again

    def is_missing(self, id: str) -> bool:
        misses = self.missed.get(id)
        return misses is not None and misses[1] - misses[0] >= CONSISTENCY_WINDOW

    def is_gone(self, id: str) -> bool:
        return (id in self and self[id].state == "terminated") or self.is_missing(id)

    def note_miss(self, id: str, now: datetime, is_doubted: bool) -> None:
        self.unlisted.setdefault(id, now)
        misses = None if is_doubted else self.missed.get(id)
        self.missed[id] = (misses[0] if misses else now, now)

    def clear_misses(self, id: str) -> None:
        self.missed.pop(id, None)
        self.unlisted.pop(id, None)
        self.released.pop(id, None)

    def restart_misses(self) -> None:
        """Time without successful lookups does not count towards calling an instance gone."""
        self.missed = {id: misses for id, misses in self.missed.items() if self.is_missing(id)}


def _keys(view: InstanceView) -> list[Key]:
    ips = (("ip", ip) for ip in view.internal_ips)
    return [("name", view.tags.get("Name", "")), ("token", view.launcher), *ips]
