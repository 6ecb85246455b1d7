"""Views of the objects that configure a whole cluster."""

from collections.abc import Callable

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


@reader(BootImagesView)
def boot_images_view(raw: Raw, meta: Metadata) -> BootImagesView:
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


@reader(ApproverConfigView)
def approver_config_view(raw: Raw, meta: Metadata) -> ApproverConfigView:
    try:
        written = yaml.safe_load(_data(raw).get("config.yaml", ""))
    except (yaml.YAMLError, RecursionError, ValueError):
        raise Unreadable("data.config.yaml: not valid YAML") from None
    config = read(written, ApproverConfig, "data.config.yaml")
    return ApproverConfigView(**meta.identity(), refuses_clients=config.node_client_cert.disabled)


@reader(PauseSwitchView)
def pause_switch_view(raw: Raw, meta: Metadata) -> PauseSwitchView:
    """A value that is mistyped pauses too."""
    value = _data(raw).get("paused", "").strip().lower()
    return PauseSwitchView(**meta.identity(), paused=value not in ("", "false"))


def _data(raw: Raw) -> dict[str, str]:
    return read(raw.get("data"), dict[str, str], "data")


def _config_map(kind: str, view: Callable[[Raw], object], name: str, namespace: str = "") -> Kind:
    return Kind(kind, "v1", view, namespaced=True, written="ConfigMap", only=name, fixed_namespace=namespace)


BOOT_IMAGES = _config_map(
    "BootImages", boot_images_view, "coreos-bootimages", "openshift-machine-config-operator"
)
APPROVER_CONFIG = _config_map(
    "ApproverConfig", approver_config_view, "machine-approver-config", "openshift-cluster-machine-approver"
)
PAUSE_SWITCH = _config_map("Brakes", pause_switch_view, "machinelog")
