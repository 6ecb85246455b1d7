"""What is missing at the start gets one clear message."""

import socket

import pytest

from tests.sandbox.proxy import Proxy, proxy_env


def failure(cluster, *flags, command="run"):
    more = ["--startup-timeout", "0s", "--listen", cluster.daemon.address] if command == "run" else []
    done = cluster.daemon.command(command, *more, *flags)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("command", ["run", "status"])
def test_unreachable_nats(cluster, command):
    address = cluster.closed_url().removeprefix("http://")
    line = failure(cluster, "--nats", f"nats://sre:hunter2@{address}", command=command)
    assert line == f"machinelog: Cannot reach NATS at nats://***@{address}: connection refused"


def test_an_api_server_that_is_away_or_refuses(cluster):
    control_plane, path = cluster.sandbox.control_plane, cluster.folder / "kubeconfig"
    good, closed = control_plane.daemon_kubeconfig.read_text(), cluster.closed_url()
    path.write_text(good.replace(control_plane.url, closed))
    assert failure(cluster, "--kubeconfig", path) == (
        f"machinelog: Cannot reach the API server at {closed}: connection refused"
    )
    path.write_text(good.replace('"token": "', '"token": "x'))
    assert failure(cluster, "--kubeconfig", path) == (
        f"machinelog: The API server at {control_plane.url} refused the kubeconfig's credentials (401)"
    )


def test_the_proxy_is_used_unless_a_range_exempts_the_server(cluster):
    closed = cluster.closed_url()
    cluster.daemon.env |= proxy_env(closed.replace("//", "//sre:hunter2@"), "10.0.0.0/16")
    assert failure(cluster).endswith(
        f"{cluster.sandbox.control_plane.url} through the proxy {closed.replace('//', '//***@')}: "
        "connection refused"
    )
    cluster.daemon.env |= proxy_env(closed, ".cluster.local,10.0.0.0/16,127.0.0.0/8")
    cluster.manage()
    cluster.add_machine("web")
    cluster.until_running(1)


def test_a_machine_is_launched_through_a_proxy(cluster):
    with Proxy() as proxy:
        cluster.daemon.env |= proxy.env()
        cluster.manage()
        cluster.add_machine("web")
        cluster.until_running(1)
    servers = (cluster.sandbox.control_plane.url, cluster.ec2.url)
    assert set(proxy.asked) == {url.partition("//")[2] for url in servers}


def test_a_taken_port_or_folder_and_a_missing_namespace(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"Cannot listen on {address}: address already in use" in failure(cluster, "--listen", address)
    cluster.daemon.env |= cluster.sandbox.env()  # an account that may look into any namespace
    assert "no namespace nowhere" in failure(cluster, "--manage", "all", "--namespace", "nowhere")
    cluster.daemon.start()
    assert f"Another machinelog is running on {cluster.daemon.data_dir}" in failure(cluster)
