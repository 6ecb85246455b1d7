"""Views of the objects that configure a whole cluster."""

from datetime import datetime
from typing import Literal

import msgspec
import yaml

from engine.sources.views.metadata import (
    Raw,
    Unreadable,
    Wire,
    WireSelector,
    read,
    reader,
    utc,
)
from statecharts.configs import (
    ApproverConfigView,
    BootImagesView,
    BrakesView,
    ClusterVersionView,
    MachineConfigurationView,
)

EC2_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "arm64"}


class Update(Wire, frozen=True):
    version: str = ""
    started_time: datetime | None = None


class VersionStatus(Wire, frozen=True):
    history: tuple[Update, ...] = ()  # newest first


class RegionImage(Wire, frozen=True):
    image: str = ""


class CloudImages(Wire, frozen=True):
    regions: dict[str, RegionImage] = {}


class Images(Wire, frozen=True):
    aws: CloudImages = CloudImages()


class Architecture(Wire, frozen=True):
    images: Images = Images()


class Stream(Wire, frozen=True):
    architectures: dict[str, Architecture] = {}


class ClientCertificates(Wire, frozen=True):
    disabled: bool = False


class ApproverConfig(Wire, frozen=True):
    node_client_cert: ClientCertificates = ClientCertificates()


class Partial(Wire, frozen=True):
    machine_resource_selector: WireSelector = WireSelector()


class Selection(Wire, frozen=True):
    mode: Literal["All", "Partial", "None"] = "None"
    partial: Partial = Partial()


class Manager(Wire, frozen=True):
    resource: str = ""
    api_group: str = ""
    selection: Selection = Selection()


class Managed(Wire, frozen=True):
    machine_managers: tuple[Manager, ...] = ()


class OperatorPart(Wire, frozen=True):
    managed_boot_images: Managed = Managed()
    managed_boot_images_status: Managed = Managed()


def _cluster_version(raw: Raw) -> Raw:
    history = read(raw.get("status"), VersionStatus, "status").history or (Update(),)
    upgraded = history[0].started_time if len(history) > 1 else None
    return {
        "born": history[-1].version,
        "current": history[0].version,
        "upgraded": upgraded and utc(upgraded),
    }


def _boot_images(raw: Raw) -> Raw:
    try:
        stream = msgspec.json.decode(_data(raw).get("stream", "{}"), type=Stream)
    except msgspec.DecodeError:
        raise Unreadable("data.stream: not CoreOS stream metadata") from None
    images = {
        EC2_ARCHITECTURES[name]: {region: found.image for region, found in each.images.aws.regions.items()}
        for name, each in stream.architectures.items()
        if name in EC2_ARCHITECTURES
    }
    return {"images": images}


def _approver_config(raw: Raw) -> Raw:
    try:
        written = yaml.safe_load(_data(raw).get("config.yaml", ""))
    except (yaml.YAMLError, RecursionError, ValueError):
        raise Unreadable("data.config.yaml: not valid YAML") from None
    return {"refuses_clients": read(written, ApproverConfig, "data.config.yaml").node_client_cert.disabled}


def _machine_configuration(raw: Raw) -> Raw:
    """The status shows a release's default too, but may lag behind the spec."""
    spec, status = (read(raw.get(part), OperatorPart, part) for part in ("spec", "status"))
    for each in (
        spec.managed_boot_images.machine_managers + status.managed_boot_images_status.machine_managers
    ):
        if (each.resource, each.api_group) == ("machinesets", "machine.openshift.io"):
            selector = each.selection.partial.machine_resource_selector.view()
            return {"mode": each.selection.mode, "selector": selector}
    return {}


def _brakes(raw: Raw) -> Raw:
    """A value that is mistyped pauses too."""
    return {"paused": _data(raw).get("paused", "").strip().lower() not in ("", "false")}


def _data(raw: Raw) -> dict[str, str]:
    return read(raw.get("data"), dict[str, str], "data")


cluster_version_view = reader(ClusterVersionView, _cluster_version)
boot_images_view = reader(BootImagesView, _boot_images)
approver_config_view = reader(ApproverConfigView, _approver_config)
machine_configuration_view = reader(MachineConfigurationView, _machine_configuration)
brakes_view = reader(BrakesView, _brakes)
