"""A ControlPlaneMachineSet's template lacks a field that the stock webhook fills in.

Its operator passes the template through that webhook, and compares the result with its Machines. After the
take-over they would differ, and it would replace the control plane.

Confirm: Look in the template for `userDataSecret`, `credentialsSecret`, the region, the instance type and the
cluster label.

Fix: Before the take-over, complete the template with the values that the control plane's Machines have.
"""

from engine.apis.kinds import MACHINES
from engine.clients.kube import Raw
from engine.preflight.survey import Survey
from projections.findings.commands import oc, patch
from projections.findings.rule import Problem, Rule, Step
from statecharts.model.names import CLUSTER_LABEL

RULE = Rule("TemplateReliesOnDefaults", __doc__)
TEMPLATE = ("spec", "template", "machines_v1beta1_machine_openshift_io")
PROVIDER = ("spec", "providerSpec", "value")
DEFAULTED = {
    "userDataSecret": (*PROVIDER, "userDataSecret", "name"),
    "credentialsSecret": (*PROVIDER, "credentialsSecret", "name"),
    "placement.region": (*PROVIDER, "placement", "region"),
    "instanceType": (*PROVIDER, "instanceType"),
    f"the label {CLUSTER_LABEL}": ("metadata", "labels", CLUSTER_LABEL),
}


async def check(survey: Survey) -> None:
    if not survey.has("machines", "health"):  # only these need that webhook's Deployment stopped
        return
    namespace = survey.namespaces.machine_api
    path = f"/apis/machine.openshift.io/v1/namespaces/{namespace}/controlplanemachinesets"
    masters = {machine.name for machine in survey.fleet.machines.values() if machine.view.is_control_plane}
    machines = [raw for raw in survey.objects.get(MACHINES, ()) if raw["metadata"]["name"] in masters]
    for raw in await survey.read_all(path, "ControlPlaneMachineSets") or ():
        if lacking := [name for name, field in DEFAULTED.items() if not _at(raw, (*TEMPLATE, *field))]:
            survey.report(RULE, _problem(raw, lacking, machines))


def _problem(raw: Raw, lacking: list[str], machines: list[Raw]) -> Problem:
    name, namespace = raw["metadata"]["name"], raw["metadata"]["namespace"]
    is_active = _at(raw, ("spec", "state")) == "Active"
    target = ("controlplanemachinesets.machine.openshift.io", name)
    evidence = []
    fix: list[Step] = []
    for field in lacking:
        values = sorted({str(_at(machine, DEFAULTED[field]) or "") for machine in machines})
        evidence.append(f"The template lacks {field}")
        if len(values) == 1 and values[0]:
            evidence[-1] += f"; the control plane's Machines have {values[0]}"
            changes: object = values[0]
            for key in reversed((*TEMPLATE, *DEFAULTED[field])):
                changes = {key: changes}
            fix.append(oc("-n", namespace, "patch", *target, *patch(changes)))
        else:
            fix.append(f"Set {field} yourself: the control plane's Machines show no single value.")
    return Problem(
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
    found: object = raw
    for key in field:
        items = found.items() if isinstance(found, dict) else ()
        found = next((value for name, value in items if name.lower() == key.lower()), None)
    return found
