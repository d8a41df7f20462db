"""The sandbox's certificates, its three users, and their kubeconfigs."""

import base64
import csv
import ipaddress
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from engine.sandbox.layout import SandboxLayout, server_url
from engine.support.files import write_atomically

ADMIN = "sandbox-admin"
CONTROLLERS = "system:kube-controller-manager"
NODE = "system:sandbox-node"

_LIFETIME = timedelta(days=3650)


def ensure_credentials(layout: SandboxLayout, addresses: Sequence[str] = ()) -> None:
    """Create the credentials if they are missing. The token file is written last, so it marks a complete set.

    The server's certificate is valid for loopback and for `addresses`.
    """
    if layout.tokens.exists():
        return
    ca_key, server_key, account_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    ca, server = _certificates(ca_key, server_key, ["127.0.0.1", *addresses])
    tokens = "".join(
        f"{secrets.token_hex(32)},{user},{user},system:masters\n" for user in (ADMIN, CONTROLLERS, NODE)
    )
    for path, content in (
        (layout.ca, ca.public_bytes(serialization.Encoding.PEM)),
        (layout.server_certificate, server.public_bytes(serialization.Encoding.PEM)),
        (layout.server_key, _pem(server_key)),
        (layout.service_account_key, _pem(account_key)),
        (layout.tokens, tokens.encode()),
    ):
        write_atomically(path, content, mode=0o600)


def token_of(layout: SandboxLayout, user: str) -> str:
    return next(row[0] for row in csv.reader(layout.tokens.read_text().splitlines()) if row[1] == user)


def write_kubeconfig(layout: SandboxLayout, path: Path, user: str, port: int) -> None:
    cluster = {
        "server": server_url(port),
        "certificate-authority-data": base64.b64encode(layout.ca.read_bytes()).decode(),
    }
    context = {"cluster": "sandbox", "user": user, "namespace": "default"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "contexts": [{"name": "sandbox", "context": context}],
        "users": [{"name": user, "user": {"token": token_of(layout, user)}}],
    }
    write_atomically(path, yaml.safe_dump(kubeconfig, sort_keys=False).encode(), mode=0o600)


def _certificates(
    ca_key: ec.EllipticCurvePrivateKey, server_key: ec.EllipticCurvePrivateKey, addresses: Sequence[str]
) -> tuple[x509.Certificate, x509.Certificate]:
    """Create the CA's and the server's certificates. Python 3.13 and later require key identifiers and usage."""
    issuer = x509.Name.from_rfc4514_string("CN=Stackdeck sandbox CA")
    now = datetime.now(UTC)

    def draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(issuer)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + _LIFETIME)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False
            )
        )

    signs_certificates = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    ca = (
        draft(issuer, ca_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    names = [*(x509.IPAddress(ipaddress.IPv4Address(each)) for each in addresses), x509.DNSName("localhost")]
    server = (
        draft(x509.Name.from_rfc4514_string("CN=kube-apiserver"), server_key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    return ca.sign(ca_key, hashes.SHA256()), server.sign(ca_key, hashes.SHA256())


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    # The API server can take a public key from a private one in this format, and not from PKCS #8.
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
