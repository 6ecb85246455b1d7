"""A fleet as one stored value. What can be derived, such as indexes and the tally, is left out."""

from datetime import datetime

import msgspec

from statecharts.configs import Config
from statecharts.entities import Csr, HealthCheck, Infra, Machine, MachineSet, Pool
from statecharts.fleet import Fleet
from statecharts.policies import pooling
from statecharts.records import Restored, RunStarted, SourceChanged
from statecharts.views import InfrastructureView, InstanceTypeView, InstanceView, NodeView, VpcView


class Snapshot(msgspec.Struct, rename="camel"):
    """Each field is the Fleet's of that name."""

    run: RunStarted
    running: bool
    sources: dict[str, dict[str, SourceChanged]]
    machines: dict[str, Machine]
    sets: dict[str, MachineSet]
    infras: dict[str, Infra]
    csrs: dict[str, Csr]
    checks: dict[str, HealthCheck]
    pools: dict[str, Pool]
    configs: dict[str, dict[str, Config]]
    nodes: dict[str, NodeView]
    instances: dict[str, InstanceView]
    missed: dict[str, tuple[datetime, datetime]]
    vpcs: dict[str, VpcView]
    former_domains: dict[str, dict[str, datetime]]
    instance_types: dict[str, InstanceTypeView]
    removals: dict[str, datetime]
    infrastructure: InfrastructureView | None
    unlisted: dict[str, datetime] = {}


def state_of(fleet: Fleet) -> Snapshot:
    return Snapshot(*(getattr(fleet, name) for name in Snapshot.__struct_fields__))


def take(fleet: Fleet) -> Restored:
    return Restored(seq=fleet.seq, time=fleet.now, state=msgspec.Raw(msgspec.json.encode(state_of(fleet))))


def read(record: Restored) -> Snapshot:
    return msgspec.json.decode(record.state, type=Snapshot)


def load(fleet: Fleet, record: Restored) -> None:
    """In place of all that the fleet held."""
    state = read(record)
    fleet.clear()
    fleet.seq, fleet.now = record.seq, record.time
    for name, value in msgspec.structs.asdict(state).items():
        setattr(fleet, name, value)
    for machine in fleet.machines.values():
        if machine.view == (face := machine.faces.get(machine.view.api)):
            machine.view = face  # one copy, as before
    for held, index in (
        (fleet.machines, fleet.index_machine),
        (fleet.sets, fleet.index_set),
        (fleet.infras, fleet.index_infra),
        (fleet.nodes, fleet.index_node),
        (fleet.instances, fleet.index_instance),
        (fleet.csrs, fleet.index_csr),
    ):
        for id in held:
            index(id)
    fleet.pools_by_name = {each.name: each for each in fleet.pools.values()}
    pooling.follow_rules(fleet)
