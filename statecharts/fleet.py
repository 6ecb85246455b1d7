"""All that the log says about one cluster at one moment, indexed."""

from collections.abc import Iterator
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from statecharts.aws import Access
from statecharts.configs import AwsClusterView, BaseConfig, BrakesView, CapiClusterView, Config
from statecharts.entities import Csr, Entity, HealthCheck, Infra, Machine, MachineSet, Pool
from statecharts.hostnames import first_label
from statecharts.index import Index, Key, LazyIndex
from statecharts.names import DRAINED_ANNOTATION
from statecharts.pairing import Surroundings
from statecharts.records import EPOCH, RunStarted, SourceChanged
from statecharts.roster import Roster
from statecharts.tally import Tally
from statecharts.views import (
    Api,
    Face,
    InfrastructureView,
    InfraView,
    InstanceTypeView,
    InstanceView,
    MachineView,
    NodeView,
    ObjectView,
    VpcView,
    instance_in,
)

CAPI_KINDS = (
    "CapiMachine",
    "CapiMachineSet",
    "AWSMachine",
    "AWSMachineTemplate",
    "CapiCluster",
    "AWSCluster",
)
# While the view of any of these is lost, nothing is decided.
ESSENTIAL_KINDS = ("Machine", "MachineSet", "Node", "Infrastructure", "Brakes", *CAPI_KINDS)
NO_OWNER = "none"
IDENTITIES = frozenset(("uid", "name", "token", "instance", "infra"))  # the keys that the fold looks up

C = TypeVar("C", bound=BaseConfig)


class Fleet:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.seq = 0
        self.now = EPOCH
        self.run = RunStarted()
        self.running = False
        self.sources: dict[str, dict[str, SourceChanged]] = {}  # by kind, then scope
        self.machines: dict[str, Machine] = {}
        self.sets: dict[str, MachineSet] = {}
        self.infras: dict[str, Infra] = {}
        self.csrs: dict[str, Csr] = {}
        self.checks: dict[str, HealthCheck] = {}
        self.pools: dict[str, Pool] = {}
        self.pools_by_name: dict[str, Pool] = {}
        self.tally = Tally()
        self.rosters: dict[str, Roster] = {}  # by set
        self.unrostered: set[str] = set()  # the Machines that have changed since a roster was last read
        self.configs: dict[str, dict[str, Config]] = {}  # by kind, then name
        self.nodes: dict[str, NodeView] = {}  # by name
        self.instances: dict[str, InstanceView] = {}
        self.missed: dict[str, tuple[datetime, datetime]] = {}  # first and last of an unbroken row of misses
        self.unlisted: dict[str, datetime] = {}  # the first miss, even while a Ready Node speaks against it
        self.gaps: list[tuple[int, int]] = []  # records that were lost, which no snapshot has made up for
        self.vpcs: dict[str, VpcView] = {}
        self.former_domains: dict[str, dict[str, datetime]] = {}  # by VPC: when each was seen replaced
        self.instance_types: dict[str, InstanceTypeView] = {}
        self.removals: dict[str, datetime] = {}  # by UID: the Machines that we lately chose to remove
        self.infrastructure: InfrastructureView | None = None
        self._identities, self._sets, self._infras = Index(), Index(), Index()
        self._machines, self._nodes = LazyIndex(self._machine_keys), LazyIndex(self._node_keys)
        self._instances, self._csrs = LazyIndex(self._instance_keys), LazyIndex(self._csr_keys)

    def knows(self, kind: str) -> bool:
        """Whether an object of this kind that we do not see is really absent."""
        return self.sees(kind) or (self.lacks(kind) and self.sees(f"Capi{kind}"))

    def lacks(self, kind: str) -> bool:
        return any(each.lacking for each in self.sources.get(kind, {}).values())

    def sees(self, kind: str) -> bool:
        scopes = self.sources.get(kind, {}).values()
        return {each.state for each in scopes} == {"complete"}

    def has_tried(self, kind: str) -> bool:
        """Whether we see all of this kind, or have learnt that we cannot."""
        return kind in self.sources and self.sources[kind][""].state != "lost"

    @property
    def can_decide(self) -> bool:
        return all(map(self.has_tried, ESSENTIAL_KINDS))

    @property
    def is_dump(self) -> bool:
        return self.run.taken is not None

    @property
    def is_inferring(self) -> bool:
        """Whether the present time is a guess from an object's timestamps."""
        return self.run.taken is not None and self.now < self.run.taken

    def manages(self, duty: str) -> bool:
        return not duty or (duty in self.run.duties and not self.is_paused)

    @property
    def is_paused(self) -> bool:
        brakes = self.configs.get(BrakesView.kind)
        return bool(brakes) and any(each.paused or each.set_aside for each in self.all_configs(BrakesView))

    @property
    def reads_secrets(self) -> bool:
        return any(duty in self.run.duties for duty in ("machines", "sync", "repairs"))

    def access(self, face: Face) -> Access:
        return self.usable(face.access)

    def access_to(self, face: Face, instance: InstanceView | None) -> Access:
        """An edit of the spec's region does not move the instance."""
        access = self.access(face)
        return replace(access, region=instance.region) if instance and instance.region else access

    def usable(self, access: Access) -> Access:
        access = access if self.reads_secrets else Access(access.region)
        if access.region or not self.infrastructure:
            return access
        return replace(access, region=self.infrastructure.region)

    def config(self, type: type[C]) -> C | None:
        """For a kind of which a cluster has one."""
        return next(iter(self.all_configs(type)), None)

    def all_configs(self, type: type[C]) -> list[C]:
        return [each for each in self.configs.get(type.kind, {}).values() if isinstance(each, type)]

    def entity(self, id: str) -> Entity | None:
        return (
            self.machines.get(id)
            or self.sets.get(id)
            or self.csrs.get(id)
            or self.checks.get(id)
            or self.pools.get(id)
            or self.infras.get(id)
        )

    def entities(self) -> Iterator[Entity]:
        yield from self.machines.values()
        yield from self.sets.values()
        yield from self.checks.values()
        yield from self.csrs.values()
        yield from self.pools.values()
        yield from self.infras.values()

    def objects(self, kind: str) -> list[ObjectView]:
        api: Api = "ClusterAPI" if kind.startswith("Capi") else "MachineAPI"
        match kind:
            case "Machine" | "CapiMachine":
                return [each.faces[api] for each in self.machines.values() if api in each.faces]
            case "MachineSet" | "CapiMachineSet":
                return [each.faces[api] for each in self.sets.values() if api in each.faces]
            case "AWSMachine" | "AWSMachineTemplate":
                return [
                    e.view for e in self.infras.values() if e.view.is_template == kind.endswith("Template")
                ]
            case "Node":
                return list(self.nodes.values())
            case "Infrastructure":
                return [self.infrastructure] if self.infrastructure else []
            case "CertificateSigningRequest":
                return [each.view for each in self.csrs.values()]
            case "MachineHealthCheck":
                return [each.view for each in self.checks.values()]
            case "MachineConfigPool":
                return [each.view for each in self.pools.values()]
        return list(self.configs.get(kind, {}).values())

    def surroundings(self, cluster_name: str) -> Surroundings:
        cluster = self.configs.get(CapiClusterView.kind, {}).get(cluster_name)
        cluster = cluster if isinstance(cluster, CapiClusterView) else None
        aws = self.configs.get(AwsClusterView.kind, {}).get((cluster and cluster.infra_name) or cluster_name)
        region, identity = (aws.region, aws.identity) if isinstance(aws, AwsClusterView) else ("", "")
        sees_infra = self.sees("AWSMachine") and self.sees("AWSMachineTemplate")
        is_paused = cluster is not None and (cluster.paused or bool(cluster.set_aside))
        return Surroundings(self.lacks("CapiMachine"), sees_infra, region, is_paused, identity)

    def infra_named(self, name: str, is_template: bool = False) -> Infra | None:
        found = self._infras.find(("template" if is_template else "machine", name))
        return self.infras[found[-1]] if found else None

    def set_of(self, view: MachineView) -> MachineSet | None:
        owners = [("uid", face.owner.uid) for face in (view, view.twin) if face and face.owner]
        return next(iter(self.sets_with(*owners)), None)

    def owned_by(self, machine_set: MachineSet, *more: Key) -> list[Machine]:
        return self.machines_with(*(("owner", face.uid) for face in machine_set.faces.values()), *more)

    def machines_with(self, *keys: Key) -> list[Machine]:
        """Keys: those in IDENTITIES, and owner, node, ip, vpc, host, drained."""
        is_plain = all(kind in IDENTITIES for kind, _ in keys) if len(keys) != 1 else keys[0][0] in IDENTITIES
        found = self._identities.find(*keys)
        if not is_plain:
            found = sorted({*found, *self._machines.find(*keys)})
        return [self.machines[id] for id in found]

    def sets_with(self, *keys: Key) -> list[MachineSet]:
        """Keys: uid, name, infra."""
        return [self.sets[id] for id in self._sets.find(*keys)]

    def nodes_with(self, *keys: Key) -> list[NodeView]:
        """Keys: instance, ip, uid."""
        return [self.nodes[name] for name in self._nodes.find(*keys)]

    def instances_with(self, *keys: Key) -> list[InstanceView]:
        """Keys: name, token, ip."""
        return [self.instances[id] for id in self._instances.find(*keys)]

    def csrs_with(self, *keys: Key) -> list[Csr]:
        """Keys: host, which is a name's first label."""
        return [self.csrs[id] for id in self._csrs.find(*keys)]

    def host_keys(self, machine: Machine) -> list[Key]:
        found = machine.view.addresses_of("InternalDNS", "Hostname")
        found += [node.name for node in (machine.node, machine.view.node) if node]
        if instance := self.instances.get(machine.instance_id):
            found.append(instance.private_dns)
        return [("host", first_label(name)) for name in found]

    def index_machine(self, id: str) -> None:
        keys: list[Key] = []
        if machine := self.machines.get(id):
            view = machine.view
            keys = [
                ("name", view.name),
                ("token", view.token),
                ("token", view.twin.token if view.twin else ""),
            ]
            keys += [("instance", machine.instance_id), ("instance", view.named_instance)]
            for face in machine.faces.values():
                keys += [("uid", face.uid), ("infra", face.infra_name)]
        self._identities.put(id, keys)
        self.touch_machine(id)

    def touch_machine(self, id: str) -> None:
        """Enough where its identities are as they were."""
        self._machines.touch(id, id in self.machines)
        self._touch([id])

    def _machine_keys(self, id: str) -> list[Key]:
        machine = self.machines[id]
        keys = [("owner", face.owner.uid if face.owner else NO_OWNER) for face in machine.faces.values()]
        keys += [("node", node.name) for node in (machine.node, machine.view.node) if node]
        keys += [("ip", ip) for ip in machine.view.addresses_of("InternalIP")] + self.host_keys(machine)
        keys += [("drained", uid) for uid in machine.view.annotations.get(DRAINED_ANNOTATION, "").split(",")]
        if instance := self.instances.get(machine.instance_id):
            keys += [("vpc", instance.vpc), *(("ip", ip) for ip in instance.internal_ips)]
        return keys

    def _touch(self, machine_ids: list[str]) -> None:
        if self.rosters:
            self.unrostered.update(machine_ids)
            if len(self.unrostered) > len(self.machines) + 100:  # nobody is reading them
                self.rosters.clear()
                self.unrostered.clear()

    def index_set(self, id: str) -> None:
        faces = self.sets[id].faces.values() if id in self.sets else ()
        keys = [key for f in faces for key in (("uid", f.uid), ("name", f.name), ("infra", f.infra_name))]
        self._sets.put(id, keys)
        if id not in self.sets:
            self.rosters.pop(id, None)

    def index_infra(self, id: str) -> None:
        view: InfraView | None = self.infras[id].view if id in self.infras else None
        self._infras.put(id, [("template" if view.is_template else "machine", view.name)] if view else [])

    def index_node(self, name: str) -> None:
        self._nodes.touch(name, name in self.nodes)
        if self.rosters:
            self._touch(self._machines.find(("node", name)))

    def index_instance(self, id: str) -> None:
        self._instances.touch(id, id in self.instances)

    def index_csr(self, id: str) -> None:
        self._csrs.touch(id, id in self.csrs)

    def _node_keys(self, name: str) -> list[Key]:
        node = self.nodes[name]
        return [
            ("instance", instance_in(node.provider_id)),
            ("uid", node.uid),
            *(("ip", ip) for ip in node.ips),
        ]

    def _instance_keys(self, id: str) -> list[Key]:
        view = self.instances[id]
        ips = (("ip", ip) for ip in view.internal_ips)
        return [("name", view.tags.get("Name", "")), ("token", view.launcher), *ips]

    def _csr_keys(self, id: str) -> list[Key]:
        return [("host", first_label(self.csrs[id].view.node))]
