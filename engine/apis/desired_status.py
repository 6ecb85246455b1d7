"""All that one object of a Machine or a set is to say."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from projections.status.sync_status import AuthorityStatus
from statecharts.model.views import ApiObjectView

S = TypeVar("S")


@dataclass(frozen=True)
class DesiredStatus(Generic[S]):
    obj: ApiObjectView
    status: S | None  # None where that is not ours to say
    is_mirror: bool
    authority_status: AuthorityStatus | None = None  # under the Machine API
    paused: bool | None = None  # under the Cluster API
