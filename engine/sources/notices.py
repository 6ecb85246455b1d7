"""EC2's notices, in the JSON that EventBridge gives them."""

from typing import Annotated

import msgspec

from statecharts.model.records import NoticeReceived

InstanceId = Annotated[str, msgspec.Meta(pattern=r"^i-[0-9a-f]{8,17}$")]


class StateDetail(msgspec.Struct, rename="kebab"):
    instance_id: InstanceId
    state: Annotated[str, msgspec.Meta(pattern=r"^[a-z-]{1,20}$")]


class SpotDetail(msgspec.Struct, rename="kebab"):
    instance_id: InstanceId


class StateChange(msgspec.Struct, tag_field="detail-type", tag="EC2 Instance State-change Notification"):
    """An instance has changed its state. It is looked up in EC2 at once."""

    detail: StateDetail


class SpotWarning(msgspec.Struct, tag_field="detail-type", tag="EC2 Spot Instance Interruption Warning"):
    """A spot instance is being taken back. Its Machine is deleted, and so drained."""

    detail: SpotDetail


Notice = StateChange | SpotWarning


def read_notice(data: bytes) -> NoticeReceived | None:
    try:
        notice: Notice = msgspec.json.decode(data, type=Notice)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if isinstance(notice, SpotWarning):
        return NoticeReceived(entity=notice.detail.instance_id, notice="SpotInterruption")
    return NoticeReceived(entity=notice.detail.instance_id, notice="StateChange", state=notice.detail.state)
