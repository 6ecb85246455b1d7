"""JoinStalled: an instance runs, and no Node comes."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.about import about, if_really_absent, replace_it
from projections.findings.finding import Finding, Keyed
from projections.status.join_summary import cause_of, last_step
from projections.wording import counted, moment, some
from statecharts.model import names
from statecharts.model.configs import ClusterVersionView, MachineConfigurationView
from statecharts.model.effects import RepairBootImage
from statecharts.model.evidence import Cause, JoinEvidence, Sign
from statecharts.model.views import SetView
from statecharts.policies import boot_images, images, join_failures
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

SIGNS: dict[Sign, str] = {
    "UnsupportedConfig": "an unsupported config version",
    "UntrustedConfigServer": "an x509 error in the config fetch",
    "ConfigServerError": "a server error in the config fetch",
    "ConfigServerUnreachable": "a dial or lookup error in the config fetch",
    "ConfigFetchRepeats": "repeated config fetches",
    "NoAfterburn": "that afterburn.service is missing",
    "FirstbootFailed": "that Machine Config Daemon Firstboot failed",
    "PullUnfinished": "that Machine Config Daemon Pull never finished",
}
FIXES: dict[Cause, list[str]] = {
    "NoAddresses": ["Allow the controller ec2:DescribeVpcs and ec2:DescribeDhcpOptions."],
    "NoRegistration": [commands.oc("get", "events", "-A", "--field-selector", "reason=DeletingNode")],
    "UntrustedConfigServer": ["Give the set a user data Secret with the config server's present CA."],
    "ConfigServerError": [commands.oc("get", "machineconfigpools.machineconfiguration.openshift.io")],
    "ConfigServerUnreachable": ["Check that its subnet and groups can resolve api-int and reach port 22623."],
    "ConfigFetchRepeats": ["Check that its subnet and groups can resolve api-int and reach port 22623."],
    "PullUnfinished": [
        "Check that its subnet can reach the release registry, and the cluster's pull secret."
    ],
}
STREAM = ("-n", "openshift-machine-config-operator", "get", "configmap", "coreos-bootimages")


def of_machine(s: MachineScope, peers: join_failures.Peers) -> Keyed:
    evidence = join_failures.evidence(s, peers)
    finding = Finding(
        code="JoinStalled", **about(s), headline=f"Machine {s.machine.name} has not joined", cause=""
    )
    _explain(finding, s.fleet, evidence, s.machine_set)
    if evidence.cause == "InstanceStopped":
        finding.fix = [commands.on_instances("start", evidence.region, evidence.instance)]
    elif evidence.cause != "CsrUnapproved":
        when = "If it still does not join, replace it:" if evidence.step != "Launched" else "Then replace it:"
        replace = [when, *replace_it(s)]
        if s.view.phase != "Provisioned":  # only then does its own status say that it has no Node
            replace = if_really_absent(s.fleet, s.machine.name, "its Node", replace)
        finding.fix += replace
    is_own = evidence.cause in ("InstanceStopped", "CsrRefused", "CsrUnapproved")
    return None if is_own else (evidence.cause, evidence.image, s.view.owner), finding


def of_set(fleet: Fleet, machine_set: MachineSet) -> Iterator[Keyed]:
    """Its Machines are removed before they can be called stalled, so the set keeps the finding."""
    evidence, view = machine_set.join_failure, machine_set.view
    own = fleet.machines.owned_by(machine_set)
    if evidence is None or view.deleted or any(each.state == "Provisioned.Stalled" for each in own):
        return
    is_untried = view.aws is not None and view.aws.image.id not in ("", evidence.image)
    finding = Finding(
        code="JoinStalled",
        severity="warning" if is_untried or not view.replicas else "error",
        kind="MachineSet",
        name=view.name,
        related=[evidence.machine, evidence.instance, *(each.name for each in own)],
        headline=f"MachineSet {view.name} lost Machine {evidence.machine}, which never joined",
        cause="",
    )
    _explain(finding, fleet, evidence, machine_set)
    if machine_set.losses and machine_set.losses.count > 1:
        finding.evidence.append(f"The set has lost {counted(machine_set.losses.count, 'Machine')} in a row")
    finding.confirm = ["That instance is gone. Read the console of its replacement, if that stalls too."]
    if is_untried:
        finding.fix = ["The set has another image now. This finding ends when a Machine joins."]
    yield None, finding


def _explain(finding: Finding, fleet: Fleet, evidence: JoinEvidence, machine_set: MachineSet | None) -> None:
    finding.cause, finding.since = cause_of(evidence), evidence.launched
    finding.evidence = list(_evidence(fleet, evidence))
    finding.related += evidence.csrs
    finding.fix = list(FIXES.get(evidence.cause, []))
    if evidence.instance and evidence.step != "CertificateAsked":
        finding.confirm = [commands.console(evidence.region, evidence.instance)]
    if evidence.csrs:
        finding.confirm = [
            commands.describe_csrs(evidence.csrs[0]),
            commands.describe_instance(evidence.region, evidence.instance),
        ]
        finding.fix = [
            "Only if that instance is the one that asks:",
            commands.approve(evidence.csrs[0]),
        ]
        finding.prevent = "" if evidence.refusal else commands.run_with(fleet, "csrs")
    if evidence.cause in boot_images.IMAGE_CAUSES:
        finding.fix = list(_change_image(fleet, evidence, machine_set.view if machine_set else None))
        if machine_set:
            _offer_repair(finding, fleet, machine_set)
    elif evidence.cause == "Unknown":
        finding.fix = ["Fix any error on its console, or any setting that differs from Machines that joined."]


def _evidence(fleet: Fleet, evidence: JoinEvidence) -> Iterator[str]:
    boot = evidence.boot
    yield f"Last step: {last_step(evidence)}"
    yield f"Instance {evidence.instance or 'unknown'}, launched {moment(evidence.launched)}"
    if evidence.csrs:
        yield f"Pending: {some(evidence.csrs)}, for {evidence.asked_name}"
        yield f"The Machine's InternalDNS addresses: {some(evidence.own_names)}"
    if evidence.step != "Launched":
        return
    if boot and boot.image:
        release, built = images.release_of(boot.image), images.built_on(boot.image)
        age = (
            f", built {built}"
            if built
            else f", registered {boot.image.registered}"
            if boot.image.registered
            else ""
        )
        era = f" (OpenShift 4.{release})" if release and release < images.NAMED_FOR_RHEL else ""
        yield f"AMI {evidence.image}: {boot.image.name}{era}{age}"
    elif evidence.image:
        yield f"AMI {evidence.image}; its name and age were not seen"
    if boot and boot.ignition:
        yield f"The user data, {evidence.user_data_secret}, is Ignition spec {boot.ignition}"
    if (version := fleet.configs.one(ClusterVersionView)) and version.born:
        yield f"The cluster was born on {version.born}, and runs {version.current}"
    yield from (f"The console shows {SIGNS[sign]}" for sign in (boot.signs if boot else ()))
    if boot and boot.unread:
        yield f"Could not read {', '.join(boot.unread)}"
    since = " since the last upgrade" if version and version.upgraded else ""
    joined = f"{counted(evidence.peers, 'worker')} that joined{since}"
    for each in evidence.differences:
        yield (
            f"Its {each.field} is {each.own or 'unset'}; "
            f"the {joined} had {some([t or 'none' for t in each.theirs])}"
        )
    if not evidence.differences:
        yield (
            f"Its spec is like that of the {joined}"
            if evidence.peers
            else f"No worker that has joined{since} is there to compare it with"
        )


def _change_image(fleet: Fleet, evidence: JoinEvidence, view: SetView | None) -> Iterator[str]:
    image = join_failures.current_image(fleet, evidence.boot, evidence.instance_type, evidence.region)
    theirs = [each.theirs[0] for each in evidence.differences if each.field == "ami"]
    image = image or next((each for each in theirs if each.startswith("ami-")), "")
    if view and view.aws and view.aws.image.id not in ("", evidence.image):
        yield f"Its set uses {view.aws.image.id} now."
        return
    is_spec_3 = evidence.boot is not None and evidence.boot.ignition.startswith("3.")
    stub = "" if is_spec_3 else ", together with user data of Ignition spec 3"
    if not image:
        yield f"Use the image listed here for {evidence.region or 'the region'}{stub}:"
        yield commands.oc(*STREAM, "-o", "jsonpath={.data.stream}")
        return
    yield f"Use the image {image}{stub}."
    if view and view.api == "MachineAPI":
        value: dict[str, object] = {"ami": {"id": image}}
        if not is_spec_3:
            managed = evidence.user_data_secret.removesuffix("-managed") + "-managed"
            value["userDataSecret"] = {"name": managed}
            yield "The machine config operator keeps such user data. Patch only if this finds it:"
            yield commands.in_namespace(view.namespace, "get", "secret", commands.value(managed))
        yield commands.on(
            "patch",
            view,
            *commands.patch(
                {"spec": {"template": {"spec": {"providerSpec": {"value": view.as_spelled(value)}}}}}
            ),
        )


def _offer_repair(finding: Finding, fleet: Fleet, machine_set: MachineSet) -> None:
    view, last = machine_set.view, machine_set.last_outcome(RepairBootImage)
    if why := boot_images.objection(fleet, view, fleet.configs.one(MachineConfigurationView)):
        finding.evidence.append(f"machinelog leaves the set's image alone: {why}")
    elif last and last.result == "failed":
        finding.evidence.append(f"The repair was refused: {last.message}")
    elif not boot_images.has_opted_in(view):
        opt_in = commands.on("annotate", view, f"{names.REPAIR_IMAGE_ANNOTATION}=true")
        run = commands.run_with(fleet, "repairs")
        finding.prevent = opt_in + (run and f"  # and {run}")
    else:
        finding.prevent = commands.run_with(fleet, "repairs")
