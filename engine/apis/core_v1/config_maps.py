"""Views of the objects that configure a whole cluster."""

from functools import partial

import msgspec
import yaml

from engine.apis.kind import Kind
from engine.apis.meta import Metadata, Raw, Unreadable, Wire, read, reader
from statecharts.model.configs import ApproverConfigView, BootImagesView, PauseSwitchView

EC2_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "arm64"}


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


def _boot_images(raw: Raw, meta: Metadata) -> BootImagesView:
    try:
        stream = msgspec.json.decode(_data(raw).get("stream", "{}"), type=Stream)
    except msgspec.DecodeError:
        raise Unreadable("data.stream: not CoreOS stream metadata") from None
    images = {}
    for name, architecture in stream.architectures.items():
        if name in EC2_ARCHITECTURES:
            regions = architecture.images.aws.regions
            images[EC2_ARCHITECTURES[name]] = {region: found.image for region, found in regions.items()}
    return BootImagesView(**meta.identity(), images=images)


def _approver_config(raw: Raw, meta: Metadata) -> ApproverConfigView:
    try:
        written = yaml.safe_load(_data(raw).get("config.yaml", ""))
    except (yaml.YAMLError, RecursionError, ValueError):
        raise Unreadable("data.config.yaml: not valid YAML") from None
    config = read(written, ApproverConfig, "data.config.yaml")
    return ApproverConfigView(**meta.identity(), refuses_clients=config.node_client_cert.disabled)


def _pause_switch(raw: Raw, meta: Metadata) -> PauseSwitchView:
    """A value that is mistyped pauses too."""
    value = _data(raw).get("paused", "").strip().lower()
    return PauseSwitchView(**meta.identity(), paused=value not in ("", "false"))


def _data(raw: Raw) -> dict[str, str]:
    return read(raw.get("data"), dict[str, str], "data")


boot_images_view = reader(BootImagesView, _boot_images)
approver_config_view = reader(ApproverConfigView, _approver_config)
pause_switch_view = reader(PauseSwitchView, _pause_switch)


_config_map = partial(Kind, api_version="v1", plural="configmaps", namespaced=True, written="ConfigMap")
BOOT_IMAGES = _config_map(
    "BootImages",
    view=boot_images_view,
    fixed_namespace="openshift-machine-config-operator",
    only="coreos-bootimages",
)
APPROVER_CONFIG = _config_map(
    "ApproverConfig",
    view=approver_config_view,
    fixed_namespace="openshift-cluster-machine-approver",
    only="machine-approver-config",
)
PAUSE_SWITCH = _config_map("Brakes", view=pause_switch_view, only="machinelog")
