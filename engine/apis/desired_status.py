"""All that one face of a Machine or a set is to say."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from projections.status.sync_status import Standing
from statecharts.model.views import Face

S = TypeVar("S")


@dataclass(frozen=True)
class Saying(Generic[S]):
    face: Face
    status: S | None  # None where that is not ours to say
    is_mirror: bool
    standing: Standing | None = None  # under the Machine API
    paused: bool | None = None  # under the Cluster API
