"""InvalidSpec, for an object of a dump that lies in a namespace which no controller watches."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.finding import Finding, Keyed
from statecharts.state.fleet import Fleet


def of_dump(fleet: Fleet) -> Iterator[Keyed]:
    for each in fleet.run.misplaced:
        finding = Finding(
            code="InvalidSpec",
            kind=each.kind,
            name=each.name,
            headline=f"{each.kind} {each.name} is in the wrong namespace",
            cause=f"It is in {each.namespace}, but its controller watches only {each.watched}.",
            fix=[f"Set metadata.namespace to {each.watched} in the manifest."],
        )
        if not each.is_manifest:
            finding.evidence = [f"No controller has written a status or a finalizer in {each.namespace}"]
            finding.confirm = [commands.oc("get", commands.value(each.resource), "-A")]
            finding.fix = [f"A namespace cannot be changed, so create it again in {each.watched}."]
        yield (each.resource, each.namespace), finding
