"""A log that exists only in memory: facts from a dump or from one look, put through the same core."""

from collections.abc import Iterable
from datetime import datetime
from importlib.metadata import version

from statecharts.deciding import decide
from statecharts.fleet import Fleet
from statecharts.news import next_round
from statecharts.records import Fact, Record, RunStarted, Settings


class OfflineLog:
    def __init__(self, cluster: str, start: datetime, settings: Settings) -> None:
        self.fleet = Fleet()
        self.records: list[Record] = []
        self.add([RunStarted(version=version("machinelog"), cluster=cluster, settings=settings)], start)

    def add(self, reported: Iterable[Fact], time: datetime) -> None:
        self.records += decide(self.fleet, next_round(self.fleet, reported, time)).records
