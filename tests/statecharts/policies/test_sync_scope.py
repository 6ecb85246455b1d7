from statecharts.model.records import MachineSeen
from statecharts.model.views import MachineView
from statecharts.policies.sync_scope import SyncScope
from tests.world import START, World


def test_a_set_waits_for_a_machine_whose_namesake_is_not_its_mirror():
    """A Machine that names no authority is never paired, and the handler would decline the migration."""
    world = World()
    world.set("web")
    world.machine("a", of="web")
    namesake = MachineView(name="a", uid="namesake", created=START, api="ClusterAPI", paused=True)
    world.report(MachineSeen(entity=namesake.uid, view=namesake))
    assert len(world.fleet.machines["a"].objects) == 2
    assert SyncScope(world.fleet, world.fleet.sets["web"]).obstacle == "Machine a to have a mirror"
    world.machine("a", authority="MachineAPI")
    assert SyncScope(world.fleet, world.fleet.sets["web"]).obstacle == ""
