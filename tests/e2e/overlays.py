"""The overlays' objects, of this checkout or of a release."""

import subprocess
from functools import cache

import pytest
import yaml

from engine.sandbox import manifests
from engine.sandbox.kube import CRDS
from engine.sandbox.programs import control_plane_programs
from engine.sandbox.waiting import until
from tests.places import ROOT

NAMES = ("observe", "assist", "manage")
OPERATORS = [
    ("monitoring.coreos.com/v1", "ServiceMonitor"),
    ("monitoring.coreos.com/v1", "PrometheusRule"),
    ("cloudcredential.openshift.io/v1", "CredentialsRequest"),
]


@cache
def objects(overlay, root=ROOT):
    argv = [control_plane_programs(print) / "kubectl", "kustomize", root / "deploy" / "overlays" / overlay]
    text = subprocess.run(argv, capture_output=True, check=True).stdout
    return list(yaml.load_all(text, yaml.CSafeLoader))


def rendered(overlay, kind, root=ROOT):
    (found,) = (manifest for manifest in objects(overlay, root) if manifest["kind"] == kind)
    return found


def pod(overlay, kind="Deployment", root=ROOT):
    return rendered(overlay, kind, root)["spec"]["template"]["spec"]


def container(overlay, kind="Deployment", root=ROOT):
    (found,) = pod(overlay, kind, root)["containers"]
    return found


def install_operator_kinds(kube):
    """What OpenShift has, and the overlays use."""
    kube.create("/api/v1/namespaces", {"metadata": {"name": "openshift-cloud-credential-operator"}})
    for version, kind in OPERATORS:
        kube.create(CRDS, manifests.loose_crd(version, kind, "Namespaced"))
        until(lambda version=version, kind=kind: kind in str(kube.get(f"/apis/{version}")), kind)


def check_out(commit, folder):
    parts = ["deploy", "engine", "statecharts", "projections"]
    archive = subprocess.run(["git", "archive", commit, *parts], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
