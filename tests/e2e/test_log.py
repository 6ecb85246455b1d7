"""The log: who may write it, what it may hold, and that every reader sees the same."""

import asyncio
import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from datetime import UTC, datetime

import nats
import pytest

from engine.log import connection, jetstream, server
from engine.log.jetstream import IN_FLIGHT
from engine.log.opening import open_existing, open_for_cluster
from engine.sandbox.kube import MACHINES, SECRETS
from engine.sandbox.waiting import until
from statecharts.model.records import RunStarted
from tests.e2e.driver import name_of
from tests.sandbox.objects import EVENTS, LEASES

STOCK_LEASE = "cluster-api-provider-aws-leader"


def hold_stock_lease(cluster):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": 137, "renewTime": now}
    cluster.kube.create(LEASES, {"metadata": {"name": STOCK_LEASE}, "spec": spec})


def test_an_export_gives_the_live_status_with_or_without_the_daemon(cluster):
    cluster.manage()
    cluster.add_set("web", 2)
    name = name_of(cluster.until_running(2)[0])
    cluster.until_state("Running.Ready", 2)
    export = cluster.folder / "log.jsonl"
    live = cluster.daemon.status()
    export.write_text(cluster.daemon.read("export"))
    assert (
        json.loads(cluster.daemon.read("status", "-f", str(export), "--at", str(live["seq"]), "-o", "json"))
        == live
    )
    assert [machine["phase"] for machine in live["machines"]] == ["Running", "Running"]

    assert cluster.daemon.stop() == 0
    export.write_text(cluster.daemon.read("export"))
    assert (
        json.loads(cluster.daemon.read("status", "-f", str(export), "-o", "json")) == cluster.daemon.status()
    )
    steps = [json.loads(line) for line in cluster.daemon.read("replay", name, "-o", "json").splitlines()]
    assert {"seq", "time", "chart", "name", "from", "to", "cause"} <= steps[0].keys()
    phases = dict.fromkeys(step["to"].split(".")[0] for step in steps if step["chart"] == "machine")
    assert list(phases) == ["Provisioning", "Provisioned", "Running"]
    assert cluster.daemon.command("replay", "--verify").returncode == 0

    del cluster.daemon.env["MACHINELOG_DATA_DIR"]  # with no log, it takes the cluster at the cluster
    looked = cluster.daemon.status()
    for key in ("name", "state", "instanceId", "node"):
        assert [machine[key] for machine in looked["machines"]] == [
            machine[key] for machine in live["machines"]
        ]


async def long_log(client, count):
    log = await open_for_cluster(client, "nats", "long", "uid", alone=False)
    for seq in range(1, count + 1):
        await log.append([RunStarted(seq=seq, cluster="long")])


def test_a_reader_goes_on_after_losing_its_consumer_and_leaves_none(cluster):
    count = 3 * IN_FLIGHT

    async def read(client):
        await long_log(client, count)
        js, log, seqs = client.jetstream(), await open_existing(client, "nats", "long"), []
        async for (record,) in log.read():
            seqs.append(record.seq)
            if record.seq == 1:
                (consumer,) = await js.consumers_info("MACHINELOG_long")
                await js.delete_consumer("MACHINELOG_long", consumer.name)
        return seqs, await js.consumers_info("MACHINELOG_long")

    assert cluster.with_nats(read) == (list(range(1, count + 1)), [])


@pytest.mark.parametrize("is_bounded", [True, False])
def test_nats_keeps_a_slow_reader_of_full_sized_messages(cluster, monkeypatch, is_bounded):
    if not is_bounded:
        monkeypatch.setattr(jetstream, "IN_FLIGHT_BYTES", 2**30)
    count, server_log = 200, cluster.sandbox.folder / "nats-server.log"
    dropped_before = server_log.read_text().count("Slow Consumer")

    sent_unread = []

    async def has_sent_all_that_was_asked(client):
        (consumer,) = await client.jetstream().consumers_info("BIG")
        sent_unread.append(consumer.delivered.stream_seq * 500 * 1024)
        return not consumer.num_waiting

    async def read(client):
        stream, found = jetstream.Stream(client, "BIG", "big"), []
        await stream.ensure(1)
        for number in range(count):
            await stream.add(bytes([number]) * 500 * 1024)
        async with aclosing(stream.pull(range(1, count + 1))) as pulled:
            async for some in pulled:
                if not found:  # this blocks the event loop, so nothing reads the socket
                    with ThreadPoolExecutor() as pool:
                        until(
                            lambda: pool.submit(cluster.with_nats, has_sent_all_that_was_asked).result(),
                            "NATS to send",
                        )
                found += [message[0] for message in some]
                if not is_bounded:
                    break
        return found

    found = cluster.with_nats(read)
    assert (sent_unread[-1] < 60 * 2**20) == is_bounded  # NATS drops a client that has 64 MiB waiting
    if is_bounded:
        assert server_log.read_text().count("Slow Consumer") == dropped_before
        assert found == list(range(count))


def test_a_long_log_is_read_whole_and_a_hole_in_it_is_named(cluster):
    count = 2 * IN_FLIGHT + 1
    cluster.with_nats(lambda client: long_log(client, count))
    argv = ["export", "--nats", cluster.sandbox.nats_url]
    lines = cluster.daemon.read(*argv).splitlines()[1:]
    assert [json.loads(line)["seq"] for line in lines] == list(range(1, count + 1))
    cluster.with_nats(lambda client: client.jetstream().delete_msg("MACHINELOG_long", 300))
    done = cluster.daemon.command(*argv)
    assert "lacks message 300: it was deleted" in done.stderr and "lost the records 300 to 300" in done.stderr
    types = [json.loads(line)["type"] for line in done.stdout.splitlines()[1:]]
    assert done.returncode == 0 and types == ["RunStarted"] * 299 + ["RecordsLost"] + ["RunStarted"] * 201


def test_marked_secrets_appear_nowhere(cluster):
    mark = "MARKED-c0ffee"
    secrets = {
        "good": {"aws_access_key_id": f"{mark}-id", "aws_secret_access_key": f"{mark}-key"},
        "no-profile": {"credentials": f"aws_secret_access_key = {mark}"},
        "no-equals": {"credentials": f"[default]\n{mark}\n"},
        "newline": {"aws_access_key_id": f"{mark}\n{mark}", "aws_secret_access_key": mark},
        "data": {"userData": f'{{"token": "{mark}"}}'},
        "wrong-key": {mark: mark},
    }
    for name, data in secrets.items():
        cluster.kube.create(SECRETS, {"metadata": {"name": name}, "stringData": data})
    cluster.restart_nats("--user", "sre", "--pass", mark)
    url = cluster.sandbox.nats_url.replace("://", f"://sre:{mark}@")
    daemon = cluster.daemon = cluster.another_daemon(MACHINELOG_NATS=url)
    cluster.manage()
    broken = [("no-profile", "data"), ("no-equals", "data"), ("newline", "data"), ("good", "wrong-key")]
    for credentials, data in [("good", "data"), *broken]:
        provider = cluster.provider(credentialsSecret={"name": credentials}, userDataSecret={"name": data})
        cluster.add_machine(f"{credentials}-{data}", provider)
    cluster.until_phase("good-data", "Running")
    for name in ("no-profile", "no-equals", "newline", "wrong-key"):
        cluster.until_said(f"Secret openshift-machine-api/{name} ")
    refused = daemon.command("status", "--nats", url.replace("sre:", "other:"))
    assert refused.returncode == 2 and "refused our credentials" in refused.stderr
    said = [daemon.output(), daemon.get("/metrics")[1], refused.stderr]
    said += [daemon.read(command) for command in ("export", "status", "replay")]
    said += [json.dumps(cluster.kube.list(path)) for path in (MACHINES, EVENTS)]
    for text in said:
        assert (
            mark not in text and base64.b64encode(secrets["data"]["userData"].encode()).decode() not in text
        )

    cluster.delete("no-profile-data")  # bad credentials do not keep a Machine that never launched
    cluster.until_gone("no-profile-data")


def test_another_clusters_log_is_refused(cluster):
    async def leave_a_log(url):
        client = await connection.connect(url)
        await open_for_cluster(client, url, "demo", "uid-of-another", alone=False)
        await client.close()

    async def leave_both():
        async with server.serving(cluster.daemon.data_dir) as url:
            await leave_a_log(url)
        await leave_a_log(cluster.sandbox.nats_url)

    asyncio.run(leave_both())
    for flags in ([], ["--nats", cluster.sandbox.nats_url]):
        done = cluster.daemon.command("run", "--manage", "all", "--listen", cluster.daemon.address, *flags)
        assert done.returncode == 2
        assert "belongs to another cluster: its kube-system UID is uid-of-another" in done.stderr


def test_a_manager_fences_a_watcher_and_a_standby_takes_over(cluster):
    shared = {"MACHINELOG_NATS": cluster.sandbox.nats_url}
    watcher, first, second = (cluster.another_daemon(**shared) for _ in range(3))
    watcher.start()
    cluster.until_said("only watching", watcher)
    first.start("--manage", "all")
    cluster.until_said("managing", first)
    second.start("--manage", "all")
    cluster.add_machine("a")
    cluster.until_phase("a", "Running")
    assert [daemon.get("/readyz")[1] for daemon in (first, second)] == ["leader\n", "standby\n"]
    until(lambda: watcher.get("/readyz")[1] == "standby\n", "the watcher to stand by")

    assert first.stop() == 0
    cluster.daemon = second
    cluster.delete("a")
    cluster.until_nothing_is_left()
    assert cluster.ec2.count("RunInstances") == 1


def test_it_starts_afresh_when_nats_loses_the_log(cluster):
    async def delete_the_stream():
        client = await nats.connect(cluster.sandbox.nats_url)
        await client.jetstream().delete_stream("MACHINELOG_demo")
        await client.close()

    cluster.daemon = cluster.another_daemon(MACHINELOG_NATS=cluster.sandbox.nats_url)
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.until_running(1)
    asyncio.run(delete_the_stream())
    cluster.scale("web", 2)
    cluster.until_running(2)
    assert len(cluster.ec2.hosts()) == 2 and "NATS has lost the log" in cluster.daemon.output()


def test_a_stock_controller_keeps_its_duty(cluster):
    hold_stock_lease(cluster)
    done = cluster.daemon.command("run", "--manage", "machines", "--listen", cluster.daemon.address)
    assert (
        done.returncode == 2
        and f"a stock controller holds the Lease openshift-machine-api/{STOCK_LEASE}" in done.stderr
    )

    cluster.kube.delete(f"{LEASES}/{STOCK_LEASE}")
    cluster.sandbox.approve_every_csr()
    cluster.daemon.start("--manage", "machines")
    hold_stock_lease(cluster)
    cluster.until_said("only watching")
    created = cluster.add_machine("a")
    cluster.until_state("Provisioning.Waiting")
    assert cluster.machine("a") == created
    cluster.kube.delete(f"{LEASES}/{STOCK_LEASE}")
    cluster.until_phase("a", "Running")
