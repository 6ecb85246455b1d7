"""The causes of what the daemon does under the Cluster API, and with mirrors."""

import pytest

from engine.sandbox.kube import CAPI_MACHINES, CAPI_SETS, MACHINES, SETS
from projections.history.accounting import Accounting
from projections.history.audit import Audit


@pytest.mark.parametrize("api", ["alone", "MachineAPI", "ClusterAPI"])
async def test_a_scaling_is_one_change_and_explains_its_machines(cluster, api):
    await (cluster.set_up_capi_set() if api == "alone" else cluster.set_up_mirrored_set(api))
    await cluster.start_daemon()
    sets, machines = (SETS, MACHINES) if api == "MachineAPI" else (CAPI_SETS, CAPI_MACHINES)
    (name,), before = cluster.names(sets), cluster.names(machines)
    cluster.edit(name, sets, replicas=len(before) + 1)
    (new,) = set(await cluster.until_running(len(before) + 1, machines)) - set(before)
    cluster.edit(name, sets, replicas=0)
    await cluster.until(lambda: not cluster.fleet.machines, "no Machine")
    await cluster.wait(1)  # virtual time, in which the last round reaches the log

    changes, gone = [], []
    causes = Accounting(Audit(), changes.append, gone.append)
    for record in await cluster.records():
        causes.feed(record)
    causes.end_round()
    migrated = ["authoritativeAPI"] * 2 * (api == "ClusterAPI")  # the set and its Machine
    assert [one.field for change in changes for one in change.fields] == [*migrated, "replicas", "replicas"]
    assert [(account.why_removed[0].code, account.why_removed[0].likely) for account in gone] == [
        ("ScaledDown", False)
    ] * (len(before) + 1)
    assert [
        (account.why_created[0].code, account.why_created[0].likely)
        for account in gone
        if account.entity.name == new
    ] == [("ScaledUp", False)]
