from datetime import timedelta

from statecharts.model.pairing import ClusterApiContext, paired
from statecharts.model.views import MachineView
from tests.world import START


def test_a_machine_that_has_passed_to_a_younger_mirror_keeps_its_age():
    """Scaling down by age, and the window for a client certificate, both read it."""
    mapi = MachineView(
        name="a", uid="1", created=START, authority="ClusterAPI", wanted_authority="ClusterAPI"
    )
    capi = MachineView(name="a", uid="2", created=START + timedelta(days=400), api="ClusterAPI")
    view = paired(mapi, capi, None, ClusterApiContext())
    assert (view.uid, view.created) == ("2", START)
