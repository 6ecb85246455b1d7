"""The things that the core decides about. Only `fold.apply` changes them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from statecharts.aws import LaunchPlan
from statecharts.effects import Effect
from statecharts.views import Api, MachineView, Ref, SetView


class Request(Struct):
    seq: int
    time: datetime
    effect: Effect
    withheld: bool = False
    error_code: str = ""
    error: str = ""


class Settled(Struct):
    """How the last request of one key ended, and how many equal ones in a row have ended."""

    effect: Effect
    result: Literal["succeeded", "declined", "failed"]
    time: datetime
    message: str = ""
    streak: int = 1


class Entity(Struct, kw_only=True):
    id: str
    name: str
    requests: dict[str, Request] = {}
    settled: dict[str, Settled] = {}
    timer: datetime | None = None
    warnings: dict[str, str] = {}  # the last message given for each reason
    publish_error: str = ""


class Machine(Entity, kw_only=True):
    """One machine, under either API or both. Its id is its first face's UID."""

    faces: dict[Api, MachineView]
    view: MachineView  # the face that counts; the last one seen once all are gone
    since: datetime
    state: str = "Provisioning.Waiting"
    authority: str = "Undecided"
    plan: LaunchPlan | None = None
    instance_id: str = ""
    node: Ref | None = None

    @property
    def ref(self) -> Ref:
        return Ref(self.name, self.view.uid)

    @property
    def phase(self) -> str:
        return "" if self.state == "Provisioning.Waiting" else self.state.partition(".")[0]


class MachineSet(Entity, kw_only=True):
    faces: dict[Api, SetView]
    view: SetView
    authority: str = "Undecided"

    @property
    def ref(self) -> Ref:
        return Ref(self.name, self.view.uid)
