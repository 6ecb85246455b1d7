"""What else a dump says about the troubles that its objects show. Of a healthy cluster it reads no more."""

from engine.sources.dumps import controller_logs, pods, rereading
from engine.sources.dumps.dump import Dump
from projections.wording import some
from statecharts.model.pods import Workloads
from statecharts.model.records import Fact, SourceChanged
from statecharts.policies.drain_blockers import cluster_labels, drains_seen
from statecharts.policies.drain_plan import namespaces_to_read
from statecharts.policies.draining_nodes import Drains, due
from statecharts.state.fleet import Fleet


def facts(fleet: Fleet, dump: Dump) -> list[Fact]:
    found: list[Fact] = []
    if nodes := due(fleet):
        pods_gap = pods.Reader(dump, nodes).read()
        dump.workloads.cluster_labels = cluster_labels(fleet)
        for kind, gap in (("Pod", pods_gap), ("MachineDrainRule", _rules_gap(dump.workloads, nodes))):
            if gap:
                found.append(SourceChanged(kind=kind, state="unavailable", reason=gap))
        found += drains_seen(fleet, dump.workloads, nodes, fleet.now)
    wanted = controller_logs.troubled(fleet)
    if any(wanted.values()):
        found += controller_logs.last_errors(rereading.members(dump.kept), wanted)
    return found


def _rules_gap(workloads: Workloads, nodes: Drains) -> str:
    for node, machine in nodes.items():
        if machine and machine.api == "ClusterAPI" and workloads.all_on(node) and not workloads.rules:
            return "the dump has no MachineDrainRule"
        if lacking := namespaces_to_read(workloads, node, machine):
            return f"the dump lacks the Namespace {some(lacking)}, whose labels a rule asks about"
    return ""
