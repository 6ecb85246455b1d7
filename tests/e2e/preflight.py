"""Runs the checks of `machinelog preflight` in this process, and sets the cluster up for them."""

import asyncio
import os
from unittest import mock

import msgspec

from engine.apis.kind import Namespaces
from engine.preflight import iam
from engine.preflight.checks import preflight
from engine.sandbox.kube import (
    CAPI_MACHINES,
)
from engine.sandbox.waiting import until

MANAGER = "system:serviceaccount:machinelog:machinelog-manage"
IN_POD = {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}


def check(cluster, *duties, account="manage", as_user="", with_aws=False, **env):
    """In that account's Pod. With no account, on an administrator's own machine."""
    sandbox = cluster.sandbox
    kubeconfig = sandbox.accounts[account] if account else str(sandbox.control_plane.daemon_kubeconfig)
    env = sandbox.env() | (IN_POD if account else {}) | env
    with (
        mock.patch.dict(os.environ, {name: value for name, value in env.items() if value}, clear=True),
        mock.patch.object(iam, "check", iam.check if with_aws else no_findings),
    ):
        return msgspec.to_builtins(asyncio.run(preflight(kubeconfig, Namespaces(), duties, as_user)))


async def no_findings(survey):
    """In place of the calls to AWS, which take most of a check's time."""


def found(report):
    return [(finding["code"], finding["name"]) for finding in report["findings"]]


def not_checked(report, words):
    return [line for line in report["notChecked"] if words in line]


def run_a_mirrored_machine(cluster):
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.until_running(1)
    until(
        lambda: (
            [machine["spec"].get("providerID") for machine in cluster.kube.list(CAPI_MACHINES)]
            not in ([], [None])
        ),
        "the mirror",
    )
    cluster.daemon.stop()
