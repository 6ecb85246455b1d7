"""Which volumes a Machine asks to keep, but would lose with its instance.

The stock controller launches every volume with `DeleteOnTermination`, whatever the providerSpec says. So
only the instance can tell, and `aws ec2 modify-instance-attribute` puts it right.
"""

import re

from statecharts.model.ec2 import InstanceView
from statecharts.model.pairing import both_sides
from statecharts.model.views import MachineView

ROOT = "root"  # stands for the root device, until EC2 has said its name


def volumes_at_risk(view: MachineView, instance: InstanceView | None) -> list[str]:
    """Their device names. A volume counts unless EC2 shows that it would stay, or that it is not attached."""
    if _has_nothing_to_lose(view, instance):
        return []
    root = instance.root_device if instance else ""
    specs = (side.aws for side in both_sides(view) if side.aws)
    kept = {volume.device or root or ROOT for spec in specs for volume in spec.volumes if volume.is_kept}
    if instance is None or instance.deleted_on_termination is None:
        return sorted(kept)
    deleted = {_slot(device) for device in instance.deleted_on_termination}
    return sorted(device for device in kept if device == ROOT or _slot(device) in deleted)


def _has_nothing_to_lose(view: MachineView, instance: InstanceView | None) -> bool:
    if instance:
        return instance.state == "terminated"
    return view.phase == "Failed" and not (view.provider_id or view.instance_id or view.launch)


def _slot(device: str) -> str:
    """`/dev/sdb`, `sdb` and `xvdb` are one device."""
    return re.sub(r"^(/dev/)?(sd|xvd)", "", device)
