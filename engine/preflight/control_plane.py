"""Finds a control plane's template that is complete only with the stock webhook's defaults.

The control plane machine set operator passes its template through that webhook, and compares the result with
its Machines. Without the webhook they differ, and it replaces them.
"""

from collections.abc import AsyncIterator
from functools import reduce

from engine.apis.kinds import MACHINES
from engine.clients.kube import Raw
from engine.preflight.survey import Survey
from projections.findings.commands import oc, patch
from projections.findings.finding import Finding
from statecharts.model.names import CLUSTER_LABEL

TEMPLATE = ("spec", "template", "machines_v1beta1_machine_openshift_io")
PROVIDER = ("spec", "providerSpec", "value")
DEFAULTED = {
    "userDataSecret": (*PROVIDER, "userDataSecret", "name"),
    "credentialsSecret": (*PROVIDER, "credentialsSecret", "name"),
    "placement.region": (*PROVIDER, "placement", "region"),
    "instanceType": (*PROVIDER, "instanceType"),
    f"the label {CLUSTER_LABEL}": ("metadata", "labels", CLUSTER_LABEL),
}


async def check(survey: Survey) -> AsyncIterator[Finding]:
    if not survey.has("machines", "health"):  # only these need that webhook's Deployment stopped
        return
    namespace = survey.namespaces.machine_api
    path = f"/apis/machine.openshift.io/v1/namespaces/{namespace}/controlplanemachinesets"
    masters = {each.name for each in survey.fleet.machines.values() if each.view.is_control_plane}
    machines = [each for each in survey.objects.get(MACHINES, ()) if each["metadata"]["name"] in masters]
    for raw in await survey.read_all(path, "ControlPlaneMachineSets") or ():
        if lacking := [name for name, field in DEFAULTED.items() if not _at(raw, (*TEMPLATE, *field))]:
            yield _finding(raw, lacking, machines)


def _finding(raw: Raw, lacking: list[str], machines: list[Raw]) -> Finding:
    name, namespace = raw["metadata"]["name"], raw["metadata"]["namespace"]
    is_active = _at(raw, ("spec", "state")) == "Active"
    target = ("controlplanemachinesets.machine.openshift.io", name)
    evidence, fix = [], []
    for each in lacking:
        values = sorted({str(_at(machine, DEFAULTED[each]) or "") for machine in machines})
        evidence.append(f"The template lacks {each}")
        if len(values) == 1 and values[0]:
            evidence[-1] += f"; the control plane's Machines have {values[0]}"
            changes: object = values[0]
            for key in reversed((*TEMPLATE, *DEFAULTED[each])):
                changes = {key: changes}
            fix.append(oc("-n", namespace, "patch", *target, *patch(changes)))
        else:
            fix.append(f"Set {each} yourself: the control plane's Machines show no single value.")
    return Finding(
        code="TemplateReliesOnDefaults",
        severity="error" if is_active else "warning",
        kind="ControlPlaneMachineSet",
        name=name,
        headline=f"ControlPlaneMachineSet {name} would replace the control plane "
        + ("after the take-over" if is_active else "if it were made Active after the take-over"),
        cause="The stock webhook fills in what its template lacks. Once that webhook is stopped, the "
        "template no longer matches the Machines, and they count as outdated.",
        evidence=evidence,
        fix=["Before you stop the stock controllers, complete the template:", *fix],
    )


def _at(raw: Raw, field: tuple[str, ...]) -> object:
    """In any letter case, as the stock controllers read a providerSpec."""

    def step(found: object, key: str) -> object:
        items = found.items() if isinstance(found, dict) else ()
        return next((value for name, value in items if name.lower() == key.lower()), None)

    start: object = raw
    return reduce(step, field, start)
