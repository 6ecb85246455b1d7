"""How a Machine differs from its set's template, in the fields that shape an instance."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import asdict

from statecharts.model.aws import AwsSpec, HostNames, Reference, Volume
from statecharts.model.ec2 import InstanceView
from statecharts.model.pairing import object_in
from statecharts.model.views import MachineView, SetView


class Difference(NamedTuple):
    field: str  # as a providerSpec names it
    old: str
    new: str


def _reference(reference: Reference) -> str:
    filters = sorted(f"{term.name}={'|'.join(sorted(term.values))}" for term in reference.filters)
    return reference.id or " and ".join(filters)


def _volume(volume: Volume) -> str:
    parts = [
        volume.size and f"{volume.size} GiB",
        volume.type.lower(),
        volume.iops and f"{volume.iops} IOPS",
        volume.throughput and f"{volume.throughput} MiB/s",
        volume.encrypted and "encrypted",
        volume.kms_key,
    ]
    said = " ".join(map(str, filter(None, parts)))
    return f"{volume.device or 'root'} {said}".strip() if said or volume.device else ""


def _host_names(given: HostNames | None) -> str:
    values = asdict(given).items() if given else ()
    return _listed(f"{key}={value}" for key, value in values if value not in (None, False, "", "ip-name"))


def _listed(items: Iterable[str]) -> str:
    return ", ".join(sorted(set(items) - {""}))


def _unless(default: object) -> Callable[[Any], str]:
    return lambda value: "" if not value or str(value).lower() == str(default) else str(value).lower()


def _if_set(word: str) -> Callable[[Any], str]:
    return lambda value: word if value else ""


# By field of an AwsSpec: its name for people, and its value in a form in which equal things are equal.
FIELDS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "image": ("ami", _reference),
    "instance_type": ("instanceType", str.lower),
    "key_name": ("keyName", str),
    "profile": ("iamInstanceProfile", str),
    "user_data_secret": ("userDataSecret", str),
    "subnet": ("subnet", _reference),
    "security_groups": ("securityGroups", lambda groups: _listed(map(_reference, groups))),
    "device_index": ("deviceIndex", _unless(0)),
    "public_ip": ("publicIp", lambda value: "" if value is None else str(value).lower()),
    "elastic_ip": ("elasticIpPool", lambda address: (address.pool or "amazon-pool") if address else ""),
    "interface_type": ("networkInterfaceType", _unless("interface")),
    "zone": ("placement.availabilityZone", str.lower),
    "tenancy": ("placement.tenancy", _unless("default")),
    "host_affinity": ("placement.host.affinity", _unless("default")),
    "host_id": ("placement.host.dedicatedHost.id", str),
    "allocates_host": ("placement.host.dedicatedHost.allocationStrategy", _if_set("Dynamic")),
    "metadata_ipv6": ("instanceMetadataOptions.httpProtocolIpv6", _if_set("enabled")),
    "primary_ipv6": ("assignPrimaryIPv6", _if_set("enabled")),
    "host_names": ("privateDnsName", _host_names),
    "placement_group": ("placementGroupName", str),
    "partition": ("placementGroupPartition", _unless(0)),
    "volumes": ("blockDevices", lambda volumes: _listed(map(_volume, volumes))),
    "http_tokens": ("metadataServiceOptions.authentication", _unless("optional")),
    "http_endpoint": ("instanceMetadataOptions.httpEndpoint", _unless("enabled")),
    "http_hop_limit": ("instanceMetadataOptions.httpPutResponseHopLimit", _unless(1)),
    "metadata_tags": ("instanceMetadataOptions.instanceMetadataTags", _unless("disabled")),
    "market": ("marketType", str),
    "max_price": ("spotMarketOptions.maxPrice", str),
    "capacity_reservation": ("capacityReservationId", str),
    "reservation_preference": ("capacityReservationPreference", _unless("open")),
    "sev_snp": ("cpuOptions.confidentialCompute", _unless("disabled")),
}
FILLED_IN = ("zone", "user_data_secret")  # on a Machine, by a controller, where the template has none


def in_words(spec: AwsSpec, field: str) -> str:
    _, words_for = FIELDS[field]
    return words_for(getattr(spec, field))


def drift(view: MachineView, machine_set: SetView, instance: InstanceView | None = None) -> list[Difference]:
    """An edit of a Machine does not change its instance, so the instance's own type and image count first."""
    own = object_in(view, machine_set.api) or view  # like is held against like
    spec, template = own.aws or view.aws, machine_set.aws
    if spec is None or template is None:
        return []
    old = {}
    if spec != template:
        differing = [field for field in FIELDS if getattr(spec, field) != getattr(template, field)]
        # The two that an instance may overrule keep their places.
        old = {field: in_words(spec, field) for field in ("image", "instance_type", *differing)}
    if instance and instance.type not in ("", spec.instance_type):
        old["instance_type"] = instance.type
    if instance and template.image.id.startswith("ami-") and instance.image not in ("", spec.image.id):
        old["image"] = instance.image
    if template.type_is_omitted or old.get("instance_type") in machine_set.rollout.fallback_types:
        old.pop("instance_type", None)
    differences = []
    for field, value in old.items():
        name, _ = FIELDS[field]
        wanted = in_words(template, field)
        if value != wanted and (wanted or field not in FILLED_IN):
            differences.append(Difference(name, value, wanted))
    return differences
