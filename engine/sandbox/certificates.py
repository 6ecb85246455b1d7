"""The sandbox's certificate authority, and the requests that its kubelets make."""

import ipaddress
from collections.abc import Sequence
from pathlib import Path

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


def write_pki(folder: Path) -> None:
    """Writes ca.crt and ca.key, and server.crt and server.key for 127.0.0.1."""
    ca = trustme.CA(organization_name="machinelog sandbox")
    server = ca.issue_cert("localhost", "127.0.0.1", common_name="kube-apiserver")
    ca.cert_pem.write_to_path(folder / "ca.crt")
    ca.private_key_pem.write_to_path(folder / "ca.key")
    server.cert_chain_pems[0].write_to_path(folder / "server.crt")
    server.private_key_pem.write_to_path(folder / "server.key")


def node_request(node: str, dns_names: Sequence[str] = (), ips: Sequence[str] = ()) -> bytes:
    subject = [
        x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"),
        x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{node}", _validate=False),
    ]
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name(subject))
    names = [*map(x509.DNSName, dns_names), *(x509.IPAddress(ipaddress.ip_address(ip)) for ip in ips)]
    if names:
        request = request.add_extension(x509.SubjectAlternativeName(names), critical=False)
    key = ec.generate_private_key(ec.SECP256R1())
    return request.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
