"""Whatever happens to the log, the daemon and the commands go on."""

import json

import pytest

from engine.sandbox.waiting import until

STREAM, SUBJECT = "MACHINELOG_demo", "machinelog.demo.log"


@pytest.fixture
def cluster(cluster):
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.until_ready(1)
    return cluster


def restart(cluster):
    assert cluster.daemon.stop() == 0
    cluster.manage()


def grow_to(cluster, size):
    cluster.scale("web", size)
    cluster.until_ready(size)
    assert (cluster.ec2.count("RunInstances"), cluster.ec2.count("TerminateInstances")) == (size, 0)


def test_a_foreign_message_is_passed_over_and_a_newer_format_is_refused(cluster):
    cluster.with_nats(lambda client: client.jetstream().publish(SUBJECT, b"hello"))
    grow_to(cluster, 2)
    assert cluster.daemon.output().count("Writing the log") == 1
    restart(cluster)
    done = cluster.daemon.command("status")
    assert done.returncode == 0 and "that cannot be read; passing over it" in done.stderr

    newer = b'{"format":99,"part":0,"more":false,"records":[{"type":"Novel"}]}'
    cluster.with_nats(lambda client: client.jetstream().publish(SUBJECT, newer))
    cluster.scale("web", 3)
    until(lambda: not cluster.daemon.process.alive(), "the daemon to stop")
    assert (
        "has format 99" in cluster.daemon.output()
        and "has format 99" in cluster.daemon.command("status").stderr
    )


def test_deleted_messages_are_named_and_the_export_restores(cluster):
    async def delete(client):
        js = client.jetstream()
        last = (await js.stream_info(STREAM)).state.last_seq
        for number in (1, 2, last // 2, last):
            await js.delete_msg(STREAM, number)

    cluster.daemon.stop()
    cluster.with_nats(delete)
    done = cluster.daemon.command("diagnose", "-o", "json")
    report = json.loads(done.stdout)  # it has a finding if the Node's last change was among the deleted
    assert done.returncode == (1 if report["findings"] else 2)
    assert "what records 1 to" in str(report["notChecked"])
    cluster.manage()
    grow_to(cluster, 2)
    cluster.until_said("Stored a snapshot")
    cluster.daemon.stop()
    assert "has lost the records 1 to" in cluster.daemon.output() and "are lost" in cluster.daemon.read(
        "replay"
    )

    export, status = cluster.folder / "export.jsonl", cluster.daemon.status()
    export.write_text(cluster.daemon.read("export"))
    assert json.loads(cluster.daemon.read("status", "-o", "json", "-f", str(export))) == status
    cluster.restart_nats()
    cluster.daemon.read("restore", str(export))
    assert cluster.daemon.status() == status and cluster.daemon.read("export") == export.read_text()


def test_a_purge_just_before_a_write_is_made_up_for(cluster):
    restart(cluster)  # its next look at the log is then ten seconds off
    cluster.with_nats(lambda client: client.jetstream().purge_stream(STREAM))
    cluster.scale("web", 2)
    until(lambda: cluster.daemon.command("status").stdout.count("Running.Ready") == 2, "both Machines")
    assert "NATS has lost" in cluster.daemon.output()
    restart(cluster)
    grow_to(cluster, 3)
