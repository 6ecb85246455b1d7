"""Slim views of what EC2 reports, and the providerIDs and client tokens that tie an instance to a Machine."""

import re
from datetime import datetime
from functools import lru_cache

from statecharts.model import names
from statecharts.model.value import Value

PROVIDER_ID = re.compile(r"(?:aws://(?:.*/)?)?(i-[0-9a-z]{1,32})")
ENDING_STATES = ("shutting-down", "terminated")


class InstanceView(Value, frozen=True):
    id: str
    state: str
    launched: datetime
    region: str = ""
    zone: str = ""
    type: str = ""
    image: str = ""
    token: str = ""
    vpc: str = ""
    spot: bool = False
    reason: str = ""
    tags: dict[str, str] = {}
    private_ip: str = ""
    internal_ips: tuple[str, ...] = ()
    public_ip: str = ""
    private_dns: str = ""
    public_dns: str = ""
    host: str = ""  # its dedicated host
    root_device: str = ""
    deleted_on_termination: tuple[str, ...] | None = None  # devices; None until EC2 has listed them all

    @property
    def is_ending(self) -> bool:
        return self.state in ENDING_STATES

    @property
    def provider_id(self) -> str:
        return f"aws:///{self.zone}/{self.id}"

    @property
    def launcher(self) -> str:
        return first_token(self.token)

    @property
    def clusters(self) -> list[str]:
        prefix = names.CLUSTER_TAG_PREFIX
        owned = [key for key, value in self.tags.items() if key.startswith(prefix) and value == "owned"]
        return [key.removeprefix(prefix) for key in owned]


class VpcView(Value, frozen=True):
    id: str
    domains: tuple[str, ...] = ()  # of its DHCP option set; the empty one stands for a bare host name
    error: str = ""  # why the domains are unknown


class InstanceTypeView(Value, frozen=True):
    name: str
    cpus: int
    memory_mib: int
    gpus: int
    architecture: str


@lru_cache(maxsize=1024)  # one decision asks about the same few again and again
def instance_in(provider_id: str) -> str:
    """The instance id in an AWS providerID: with a zone, without one, or bare."""
    found = PROVIDER_ID.fullmatch(provider_id)
    return found[1] if found else ""


def nth_token(machine_uid: str, number: int) -> str:
    """EC2 ties a client token to one request, even a refused one. So each plan of a Machine has its own."""
    return names.TOKEN_PREFIX + machine_uid + (f".{number}" if number else "")


def first_token(token: str) -> str:
    """The one that stands for all the tokens of a Machine."""
    return token.partition(".")[0]
