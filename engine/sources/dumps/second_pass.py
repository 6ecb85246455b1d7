"""What else a dump says about the troubles that its objects show. Of a healthy cluster it reads no more."""

from engine.sources import workloads
from engine.sources.dumps import controller_logs, pods, rereading
from engine.sources.dumps.dump import Dump
from statecharts.model.records import Fact, SourceChanged
from statecharts.policies.draining_nodes import due
from statecharts.state.fleet import Fleet


def facts(fleet: Fleet, dump: Dump) -> list[Fact]:
    found: list[Fact] = []
    if nodes := due(fleet):
        if gap := pods.Reader(dump, nodes).read():
            found.append(SourceChanged(kind="Pod", state="unavailable", reason=gap))
        found += [
            workloads.seen(fleet, dump.workloads, name, each, fleet.now) for name, each in nodes.items()
        ]
    if any((wanted := controller_logs.troubled(fleet)).values()):
        found += controller_logs.last_errors(rereading.members(dump.kept), wanted)
    return found
