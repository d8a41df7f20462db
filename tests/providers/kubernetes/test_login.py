"""Which servers' certificates are trusted, and what a credential plugin tells the user."""

import asyncio
import base64
import ssl
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from engine.kube.client import KubeClient, UnavailableError
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError
from tests.providers.kubernetes.samples import kubeconfig, plugin
from tests.support.serving import serving

PEM = serialization.Encoding.PEM
AUTHORITY = x509.BasicConstraints(ca=True, path_length=None)


def certificate(name, extension, issuer=None):
    """With its key. It has no key identifier and no key usage."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signing_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    start = datetime.now(UTC) - timedelta(hours=1)
    builder = x509.CertificateBuilder(signer, subject, key.public_key(), 1, start, start + timedelta(days=1))
    return builder.add_extension(extension, critical=False).sign(signing_key, hashes.SHA256()), key


class Version(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"gitVersion": "v1"}')


async def version_from(folder, *, issuer, trusted, address="127.0.0.1"):
    leaf, key = certificate(
        "server", x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), issuer
    )
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(leaf.public_bytes(PEM) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    with serving(Version, tls) as url:
        cluster = {"server": url}
        if trusted:
            cluster["certificate-authority-data"] = base64.b64encode(trusted[0].public_bytes(PEM)).decode()
        with closing(KubeClient(load_access(KubeSettings(folder, kubeconfig=kubeconfig(cluster))))) as api:
            return await api.version()


async def test_a_ca_is_trusted_without_a_key_identifier_and_without_being_a_root(tmp_path):
    root = certificate("root", AUTHORITY)
    intermediate = certificate("intermediate", AUTHORITY, root)

    assert await version_from(tmp_path, issuer=root, trusted=root) == "v1"
    assert await version_from(tmp_path, issuer=intermediate, trusted=intermediate) == "v1"


async def test_another_ca_and_another_address_are_not_trusted(tmp_path):
    root, other = certificate("root", AUTHORITY), certificate("root", AUTHORITY)

    for mismatch in {"trusted": other}, {"trusted": None}, {"trusted": root, "address": "127.0.0.2"}:
        with pytest.raises(UnavailableError, match="its certificate is not trusted"):
            await version_from(tmp_path, issuer=root, **mismatch)


async def test_without_a_ca_the_systems_are_trusted(tmp_path, monkeypatch):
    root = certificate("root", AUTHORITY)
    (tmp_path / "system.pem").write_bytes(root[0].public_bytes(PEM))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))

    assert await version_from(tmp_path, issuer=root, trusted=None) == "v1"


async def test_what_a_credential_plugin_prints_is_shown_while_it_waits(tmp_path, caplog):
    script = f"""printf 'Enter \\033[1mWXYZ\\033[0m: ' >&2; until [ -e {tmp_path}/go ]; do sleep 0.02; done
    echo '{{"status": {{"token": "t"}}}}'"""
    config = kubeconfig({"server": "https://127.0.0.1:1"}, plugin(tmp_path, script))
    logging_in = asyncio.ensure_future(
        asyncio.to_thread(load_access, KubeSettings(tmp_path, kubeconfig=config))
    )
    while not caplog.messages and not logging_in.done():
        await asyncio.wait([logging_in], timeout=0.02)

    (tmp_path / "go").touch()
    assert (await logging_in).plugin.user() == {"token": "t"}
    assert caplog.messages == ["login: Enter WXYZ:"]


def write_login(folder, encryption=None):
    own, key = certificate("user", AUTHORITY)
    encryption = encryption or serialization.NoEncryption()
    (folder / "client.crt").write_bytes(own.public_bytes(PEM))
    (folder / "client.key").write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption))
    return {"client-certificate": str(folder / "client.crt"), "client-key": str(folder / "client.key")}


def client_of(folder, server, user):
    config = kubeconfig({"server": server, "insecure-skip-tls-verify": True}, user)
    return closing(KubeClient(load_access(KubeSettings(folder, kubeconfig=config))))


async def test_a_client_certificate_is_loaded_once_and_again_when_its_file_changes(tmp_path, monkeypatch):
    """Loading it for each connection crashed the process, when several threads connected at once."""
    user, loaded_into, load = write_login(tmp_path), [], ssl.SSLContext.load_cert_chain
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*user.values())

    def noting_load(context, *files, **options):
        loaded_into.append(context)
        load(context, *files, **options)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", noting_load)
    with serving(Version, tls) as url, client_of(tmp_path, url, user) as api:
        # The server closes each connection.
        await asyncio.gather(*(api.get("/version") for _ in range(4)))
        assert len(loaded_into) == 1

        write_login(tmp_path)
        await api.get("/version")
        assert len(set(loaded_into)) == 2


async def test_an_encrypted_client_key_is_refused_without_a_prompt(tmp_path):
    user = write_login(tmp_path, serialization.BestAvailableEncryption(b"word"))

    with (
        client_of(tmp_path, "https://127.0.0.1:1", user) as api,
        pytest.raises(StackdeckError, match="client certificate or its key can't be used"),
    ):
        await api.version()
