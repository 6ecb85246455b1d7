"""What a machine asks of AWS, in terms that belong to neither API."""

from typing import Literal

from statecharts.model.value import Value


class Access(Value, frozen=True):
    """Where and as whom to call AWS. With no Secret named, the SDK's default chain applies.

    A Secret with no namespace is the Machine API's, and is used only if it is there. A namespace with no
    Secret is where the cluster's default Secret is looked for, if that chain finds nothing.
    """

    region: str = ""
    namespace: str = ""
    secret: str = ""


class Filter(Value, frozen=True):
    name: str
    values: tuple[str, ...] = ()


class Reference(Value, frozen=True):
    id: str = ""
    filters: tuple[Filter, ...] = ()


class Volume(Value, frozen=True):
    device: str = ""  # empty for the image's root device
    size: int | None = None
    type: str = ""
    encrypted: bool | None = None
    iops: int | None = None
    throughput: int | None = None
    kms_key: str = ""


class LoadBalancer(Value, frozen=True):
    name: str
    type: Literal["classic", "network"]


class AwsSpec(Value, frozen=True):
    image: Reference = Reference()
    instance_type: str = ""
    key_name: str = ""
    profile: str = ""
    user_data_secret: str = ""
    subnet: Reference = Reference()
    security_groups: tuple[Reference, ...] = ()
    device_index: int = 0
    public_ip: bool | None = None
    interface_type: str = ""
    zone: str = ""
    tenancy: str = ""
    placement_group: str = ""
    partition: int | None = None
    volumes: tuple[Volume, ...] = ()
    http_tokens: str = ""
    http_endpoint: str = ""
    http_hop_limit: int | None = None
    metadata_tags: str = ""
    market: Literal["on-demand", "spot", "capacity-block"] = "on-demand"
    max_price: str = ""
    capacity_reservation: str = ""
    sev_snp: str = ""
    tags: dict[str, str] = {}
    load_balancers: tuple[LoadBalancer, ...] = ()
    refused: str = ""  # why no instance may be launched from it, naming the field


class LaunchPlan(Value, frozen=True):
    """What a spec's references came to. Every attempt at one launch uses the same plan."""

    token: str
    subnet: str = ""
    image: str = ""
    security_groups: tuple[str, ...] = ()
    root_device: str = ""
    carrier_ip: bool = False
    spec_hash: str = ""


# The codes of the errors that last until someone corrects the credentials, or what they may do.
REFUSED_CREDENTIALS = frozenset(
    {
        "AuthFailure",
        "ExpiredToken",
        "IncompleteSignature",
        "InvalidClientTokenId",
        "NoCredentials",
        "RequestExpired",
        "RoleNotAssumed",
        "SecretMalformed",
        "SecretMissing",
        "SignatureDoesNotMatch",
        "UnauthorizedOperation",
    }
)
