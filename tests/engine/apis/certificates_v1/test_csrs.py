import base64

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID
from msgspec.structs import replace

from engine.apis.certificates_v1.csrs import csr_view
from engine.apis.core_v1.nodes import node_view
from engine.apis.kinds import MACHINES
from engine.sandbox.certificates import node_request
from statecharts.policies.csr_approval import judge
from tests.places import SHARED


def view_of(pem):
    spec = {"signerName": "kubernetes.io/kubelet-serving", "request": base64.b64encode(pem).decode()}
    return csr_view({"metadata": {"name": "csr", "uid": "1"}, "spec": spec})


def signed(common_names, alternatives=()):
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name) for name in common_names])
    request = x509.CertificateSigningRequestBuilder().subject_name(subject)
    if alternatives:
        request = request.add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
    key = ec.generate_private_key(ec.SECP256R1())
    return request.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def tampered():
    der = x509.load_pem_x509_csr(node_request("aaaa")).public_bytes(serialization.Encoding.DER)
    return x509.load_der_x509_csr(der.replace(b"aaaa", b"bbbb")).public_bytes(serialization.Encoding.PEM)


def test_what_a_request_asks_for_is_read():
    view = view_of(node_request("a.test", ["a.test"], ["10.0.0.1", "fd00::1"]))
    assert (view.node, view.organizations, view.use) == ("a.test", ("system:nodes",), "serving")
    assert (view.dns_names, view.ips, view.other_names) == (("a.test",), ("10.0.0.1", "fd00::1"), 0)
    others = [x509.RFC822Name("a@a.test"), x509.UniformResourceIdentifier("spiffe://a.test")]
    assert view_of(signed(["system:node:a"], others)).other_names == 2


@pytest.mark.parametrize(
    "pem",
    [b"", b"text", node_request("a") * 2, signed(["system:node:a", "admin"]), tampered()],
    ids=["empty", "not PEM", "two requests", "two common names", "bad signature"],
)
def test_a_request_that_could_be_read_in_two_ways_is_set_aside(pem):
    assert view_of(pem).set_aside.startswith("spec.request")


@pytest.mark.skipif(not SHARED.exists(), reason="needs the dumps of real clusters")
def test_the_worker_requests_of_a_real_cluster_pass_as_of_their_time():
    def read(folder):
        paths = (SHARED / "dumps" / "must-gather-aws").glob(f"**/{folder}/*.yaml")
        return [yaml.load(path.read_text(), yaml.CSafeLoader) for path in paths]

    machines = list(map(MACHINES.view, read("machines")))
    nodes = {node.name: node for node in map(node_view, read("nodes"))}
    requests = read("certificatesigningrequests")
    workers = [
        csr_view(request)
        for request in requests
        if request["status"]["conditions"][0]["reason"] == "NodeCSRApprove"
    ]
    assert sorted(worker.use for worker in workers) == ["client"] * 3 + ["serving"] * 3
    for csr in workers:
        if csr.use == "client":  # its Node had not registered yet
            verdict = judge(csr, [replace(machine, node=None) for machine in machines], None, None)
        else:
            verdict = judge(csr, machines, nodes[csr.node], None)
        assert (verdict.code, verdict.machine.uid) == (
            "",
            next(m.uid for m in machines if m.node.name == csr.node),
        )
