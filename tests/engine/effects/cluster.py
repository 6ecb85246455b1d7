"""A cluster in memory with no faults, in which a test runs one handler, or the whole daemon.

The simulation's judge watches meanwhile. A doubled instance, or one ended with pods on it, fails the test.
"""

import base64
import time
from unittest import mock

from engine.sandbox import capi_manifests, manifests
from engine.sandbox.kube import (
    AWS_CLUSTERS,
    AWS_MACHINES,
    CAPI_CLUSTERS,
    CAPI_MACHINES,
    CAPI_SETS,
    MACHINES,
    NAMESPACE,
    NODES,
    SECRETS,
    SETS,
    TEMPLATES,
)
from projections.findings.diagnosis import findings
from statecharts.model.aws import Access
from statecharts.model.views import Ref
from tests.engine.effects.handler_runner import HandlerRunner
from tests.engine.effects.servers import HoldingAws, RecordingApiServer, RecordingEc2
from tests.sandbox.objects import LEASES
from tests.simulation.checks import authority_of, name_of, phase_of
from tests.simulation.hosts import PODS, ready
from tests.simulation.process import Process
from tests.simulation.world import World

ACCESS = Access(manifests.REGION, NAMESPACE, "aws-cloud-credentials")
FINALIZER = "machine.machine.openshift.io"
HOOKS = [{"name": "backup", "owner": "etcd-operator"}]


def ref(obj):
    return Ref(name_of(obj), obj["metadata"]["uid"])


def provider(**changes):
    return manifests.provider_spec("ami-1", **changes)


def condition(obj, type):
    return next((one for one in obj.get("status", {}).get("conditions", []) if one["type"] == type), {})


class Cluster(World):
    def __init__(self):
        with (
            mock.patch("tests.simulation.world.ApiServer", RecordingApiServer),
            mock.patch("tests.simulation.world.WatchedEc2", RecordingEc2),
        ):
            super().__init__(0)
        self.calm_down()
        self.ec2.search_lag, self.longest_lag = 0, 0.01
        self.checks.asked.add("all")  # each test says for itself what may end or fail
        self.checks.may_fail.add("all")
        self.handler = HandlerRunner(self)
        self._diagnosed = None, 0, []

    def run_test(self, test):
        self._test = test
        self.run()

    async def _with_a_daemon(self):
        """Only if the test starts one. Its log must then rebuild its state, as after every seed."""
        self._install()
        self.api.delete(CAPI_CLUSTERS, "demo")
        self.api.delete(AWS_CLUSTERS, "demo")
        try:
            with mock.patch("engine.daemon.run.Aws", HoldingAws):
                await self._test()
                if self.processes:
                    await self._compare_with_log()
                await self.wait(0)  # raises what the judge has seen
        finally:
            self.kill_daemon()

    # The daemon

    async def start_daemon(self):
        """In place of the one that runs, if any."""
        self.kill_daemon()
        self.processes = [Process(self, "first")]
        await self.until(lambda: self._is_at_work(self.processes[0]), "a daemon at work")

    def kill_daemon(self):
        while self.processes:
            self.processes.pop().kill()

    async def start_with_set(self, api):
        """The Machine API set web, whose two Machines are under this API. Gives their names once they run."""
        if api == "ClusterAPI":
            self.install_capi_cluster()
        self.add_set("web", 0)
        self.edit("web", SETS, replicas=2, template={"spec": {"authoritativeAPI": api}})
        await self.start_daemon()
        return await self.until_running(2)

    def lose_log(self):
        self.nats.streams.clear()
        self.api.delete(LEASES, "machinelog-leader")

    @property
    def fleet(self):
        return self.processes[0].leader.fleet

    def findings(self):
        """They depend on the log alone, and tests ask for them ten times in each virtual second."""
        fleet, seq, found = self._diagnosed
        if fleet is not self.fleet or seq != fleet.seq:
            found = findings(self.fleet)
            self._diagnosed = self.fleet, self.fleet.seq, found
        return list(found)

    def states_entered(self):
        return {dest for _, _, dest, _ in self.transitions()}

    # Objects

    def install_capi_cluster(self):
        """From now on there is somewhere to mirror to."""
        self.api.create(AWS_CLUSTERS, capi_manifests.AWS_CLUSTER)
        self.api.create(CAPI_CLUSTERS, capi_manifests.cluster())

    def add_machine(self, name, spec=None, **fields):
        self.api.create(MACHINES, manifests.machine(name, spec or provider(), **fields))
        return self.machine(name)

    def add_set(self, name, replicas, spec=None, **fields):
        return self.api.create(SETS, manifests.machine_set(name, replicas, spec or provider(), **fields))

    def add_capi_set(self, name, replicas):
        self.api.create(TEMPLATES, capi_manifests.template(name, "ami-1"))
        return self.api.create(CAPI_SETS, capi_manifests.machine_set(name, replicas))

    def add_pod(self, name, node, spec=None, **metadata):
        """The label `budget` stands for a PodDisruptionBudget that allows no eviction."""
        pod = {"metadata": {"name": name, **metadata}, "spec": {"nodeName": node, **(spec or {})}}
        return self.api.create(PODS, pod)

    def add_secret(self, name, user_data):
        data = {"userData": base64.b64encode(user_data.encode()).decode()}
        self.api.create(SECRETS, {"metadata": {"name": name}, "data": data})

    def add_node(self, name, instance, **spec):
        status = {"addresses": [{"type": "InternalIP", "address": instance.ip}], **ready("True")}
        node = {"metadata": {"name": name}, "spec": {"providerID": instance.provider_id, **spec}}
        self.hosts.nodes[instance.id].add(name)
        return self.api.create(NODES, node | {"status": status})

    def add_instance(self, name, cluster="demo", **fields):
        """No kubelet runs on it."""
        tags = {"Name": name, f"kubernetes.io/cluster/{cluster}": "owned"}
        return self.ec2.add(tags, is_planted=True, is_foreign=cluster != "demo", **fields)

    def add_provisioned_machine(self, name, owner=None, spec=None, **instance_fields):
        """As a controller would have left it. Gives the Machine and its instance."""
        instance = self.add_instance(name, **instance_fields)
        made = manifests.machine(name, spec or provider(), providerID=instance.provider_id)
        made["metadata"]["finalizers"] = [FINALIZER]
        if owner:
            reference = {"apiVersion": owner["apiVersion"], "kind": "MachineSet", "controller": True}
            made["metadata"]["ownerReferences"] = [
                reference | {"name": name_of(owner), "uid": owner["metadata"]["uid"]}
            ]
            made["metadata"]["labels"] = owner["spec"]["template"]["metadata"]["labels"]
        made["status"] = {
            "phase": "Provisioned",
            "authoritativeAPI": "MachineAPI",
            "providerStatus": {"instanceId": instance.id, "instanceState": "running"},
            "addresses": [
                {"type": "InternalIP", "address": instance.ip},
                {"type": "InternalDNS", "address": instance.host},
            ],
        }
        return self.api.create(MACHINES, made), instance

    def add_running_machine(self, name, owner=None, spec=None, **instance_fields):
        """Gives the Machine, its instance and its Node."""
        _, instance = self.add_provisioned_machine(name, owner, spec, **instance_fields)
        node = self.add_node(instance.host, instance)
        link = {"kind": "Node", "name": instance.host, "uid": node["metadata"]["uid"]}
        return self.edit_status(name, phase="Running", nodeRef=link), instance, node

    def add_managed_set(self, name, replicas, spec=None):
        """As a controller would have left it, but with no Machines."""
        self.add_set(name, replicas, spec)
        return self.edit_status(name, SETS, authoritativeAPI="MachineAPI")

    def edit(self, name, path=MACHINES, **spec):
        return self.api.patch(path, name, {"spec": spec})

    def edit_metadata(self, name, path=MACHINES, **metadata):
        return self.api.patch(path, name, {"metadata": metadata})

    def edit_status(self, name, path=MACHINES, **status):
        return self.api.patch(path, name, {"status": status}, "status")

    def annotate(self, name, key, value, path=MACHINES):
        return self.edit_metadata(name, path, annotations={key: value})

    def scale(self, name, replicas):
        self.edit(name, SETS, replicas=replicas)

    def delete(self, name, path=MACHINES):
        self.api.delete(path, name)

    def machine(self, name):
        return self.api.get(MACHINES, name)

    def node(self, name):
        return self.api.get(NODES, name)

    def names(self, path=MACHINES):
        return sorted(map(name_of, self.api.all(path)))

    def instance_of(self, name):
        return self.mistakes.instance_of(name)

    def is_cordoned(self, node):
        return self.node(node)["spec"].get("unschedulable", False)

    # Waiting, in virtual time

    async def until(self, holds, what, within=600):
        deadline = time.monotonic() + within
        while not (found := holds()):
            assert time.monotonic() < deadline, f"waited {within} s for {what}"
            await self.wait(0.1)
        return found

    async def until_phase(self, name, phase):
        await self.until(lambda: phase_of(self.machine(name)) == phase, f"{name} to be {phase}")
        return self.machine(name)

    async def until_state(self, state, count=1):
        def states():
            return [machine.state for machine in self.fleet.machines.values()]

        await self.until(lambda: states().count(state) == count, f"{count} in {state}")

    async def until_running(self, count, path=MACHINES):
        """Gives their names."""
        await self.until(lambda: list(map(phase_of, self.api.all(path))) == ["Running"] * count, "Running")
        await self.until_state("Running.Ready", count)
        return self.names(path)

    async def until_condition(self, name, type, words):
        def says():
            found = condition(self.machine(name), type)
            return words in found.get("message", "") and found

        return await self.until(says, f"condition {type} of {name} to say {words!r}")

    async def until_synchronized(self, name, api, path=MACHINES):
        def is_settled(obj):
            return authority_of(obj) == api and condition(obj, "Synchronized").get("status") == "True"

        await self.until(lambda: is_settled(self.api.get(path, name)), f"{name} to be in sync under {api}")

    async def until_findings(self, *codes):
        await self.until(
            lambda: [finding.code for finding in self.findings()] == list(codes), f"findings {codes}"
        )
        return self.findings()

    async def until_calls(self, operation, more):
        """For showing that something does not happen: the daemon has had that many more chances."""
        wanted = len(self.ec2.sent(operation)) + more
        await self.until(lambda: len(self.ec2.sent(operation)) >= wanted, f"{more} more {operation}")

    async def until_gone(self, name, path=MACHINES):
        await self.until(lambda: not self.api.get(path, name), f"{name} to be gone")

    async def until_nothing_is_left(self):
        paths = (MACHINES, CAPI_MACHINES, AWS_MACHINES)
        await self.until(lambda: not any(map(self.api.all, paths)), "the Machines to be gone")
        assert {instance.state for instance in self.ec2.living()} <= {"shutting-down"} and self.api.all(
            NODES
        ) == []

    # States that the daemon sets up for a handler. It has stopped afterwards.

    async def set_up_capi_set(self):
        """The Cluster API set web. Gives its one Machine, which runs."""
        self.install_capi_cluster()
        self.add_capi_set("web", 1)
        await self.start_daemon()
        (name,) = await self.until_running(1, CAPI_MACHINES)
        await self._stop_once_quiet()
        return self.api.get(CAPI_MACHINES, name)

    async def set_up_mirrored_set(self, api="MachineAPI"):
        """The set web under both APIs. Gives the name of its one Machine, which runs."""
        self.install_capi_cluster()
        self.add_set("web", 1)
        await self.start_daemon()
        (name,) = await self.until_running(1)
        for path, target in ((SETS, "web"), (MACHINES, name)):
            await self.until_synchronized(target, "MachineAPI", path)
            self.edit(target, path, authoritativeAPI=api)
            await self.until_synchronized(target, api, path)
        await self._stop_once_quiet()
        return name

    async def _stop_once_quiet(self):
        version = None
        while version != len(self.writes):
            version = len(self.writes)
            await self.wait(3)
        self.kill_daemon()
