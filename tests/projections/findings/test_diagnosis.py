import shlex
from unittest import mock

import pytest

from projections.findings import commands, subjects
from projections.findings import diagnosis as runner
from projections.findings.diagnosis import diagnosis, findings
from projections.findings.rule import ANY_RULE, Destructive, Problem, Rule
from projections.history.next_steps import next_steps
from projections.status import pool_status
from tests.world import World


def test_a_finalizer_is_removed_only_after_the_aws_check_and_never_with_a_living_instance():
    world = World(duties=())
    world.provisioned("a", 1, deleted="now")
    world.wait(3600)
    (finding,) = findings(world.fleet)
    assert "finalizers" not in " ".join(line for line in finding.fix if line.startswith("oc "))
    assert "Instance i-1 is running" in finding.evidence

    world.instance("i-1", state="terminated")
    world.wait(3600)
    (finding,) = findings(world.fleet)
    assert finding.advice.index("aws ec2 describe-instances") < finding.advice.index("/metadata/finalizers")


def test_names_from_the_cluster_stay_one_word_in_a_command():
    world, name = World(), "a; touch $(x)"
    world.machine(name, phase="Failed")
    (finding,) = findings(world.fleet)
    assert shlex.split(finding.fix[1]) == [
        *("oc", "-n", "openshift-machine-api", "delete", "machines.machine.openshift.io", name)
    ]


def test_nothing_is_concluded_from_a_kind_that_was_not_seen():
    world = World()
    world.source("Node", "unavailable")
    world.provisioned("a", 1)
    world.wait(3600)
    found = diagnosis(world.fleet)
    assert found.findings == [] and "Nodes (no answer)" in found.not_checked


def test_a_launch_that_waits_for_its_authority_does_not_blame_ec2():
    world = World()
    world.machine("a", wantedAuthority="MachineAPI")
    world.ok("a", "Resolve")
    world.wait(660)
    (finding,) = findings(world.fleet)
    assert finding.headline == "Machine a still waits for status.authoritativeAPI to be written"
    assert (
        "waiting for status.authoritativeAPI"
        in dict(next_steps(world.fleet, world.fleet.machines["a"]))["Now"]
    )

    world.machine("a", authority="MachineAPI")
    (finding,) = findings(world.fleet)
    assert finding.headline == "Machine a still waits for EC2 to accept the launch"


def test_a_deletion_that_only_its_aws_machine_pauses_is_told_to_unpause_that():
    world = World()
    world.aws_machine("a", paused=True)
    world.running("a", 1, api="ClusterAPI", infraName="a", deleted="now")
    world.wait(3600)
    (finding,) = findings(world.fleet)
    assert finding.code == "DeletionStuck"
    assert finding.fix[-1].endswith(
        "annotate awsmachines.infrastructure.cluster.x-k8s.io a cluster.x-k8s.io/paused-"
    )


def test_a_launch_by_another_controller_is_not_said_to_be_in_one_of_our_steps():
    world = World(duties=())
    world.machine("a", phase="Provisioning")
    world.wait(11 * 60)
    (finding,) = findings(world.fleet, now=world.now)
    assert finding.headline == "Machine a still waits for its controller to launch an instance"


def test_a_pool_that_cannot_be_diagnosed_costs_no_other_pool_its_finding():
    world, real = World(), pool_status.degraded_nodes
    for pool in ("bad", "worker"):
        world.member(f"{pool}-1", pool, state="Degraded")
        world.pool(pool)

    def breaking(fleet, pool):
        if pool.name == "bad":
            raise OverflowError
        return real(fleet, pool)

    def found():
        return [(finding.code, finding.name) for finding in findings(world.fleet)]

    assert found() == [("PoolDegraded", "bad"), ("PoolDegraded", "worker")]
    with mock.patch.object(pool_status, "degraded_nodes", breaking):
        assert found() == [("SetAside", "bad"), ("PoolDegraded", "worker")]


def test_destructive_advice_must_say_what_is_lost():
    delete = commands.on_node("delete", "a")
    assert Destructive(delete, loses="Its labels are lost.").lines == (delete, "Its labels are lost.")
    with pytest.raises(ValueError, match="what is lost"):
        Destructive(delete, loses="")


def test_prose_that_begins_with_a_programs_name_is_no_command():
    world = World()
    world.running("a", 1)
    world.gone("Machine", "a")
    world.instance("i-1")
    (finding,) = findings(world.fleet)
    assert finding.fix[0].startswith("machinelog never ")
    assert finding.commands == [*finding.confirm, *finding.fix[1:3]]


def test_of_two_rules_that_give_way_to_any_other_the_first_stands():
    rules = [Rule("First", ""), Rule("Second", "")]
    for rule in rules:
        problem = Problem(headline="", cause="", as_evidence=f"{rule.code} saw it too")
        rule.check(subjects.nodes, explained_by=[ANY_RULE])(lambda *_, problem=problem: iter([problem]))
    world = World()
    world.node("a")
    checks = [rule.checks[0] for rule in rules]
    with mock.patch.multiple(runner, RULES=rules, CHECKS=checks, CODES=["First", "Second"]):
        (finding,) = findings(world.fleet)
    assert (finding.code, finding.evidence) == ("First", ["Second saw it too"])
