"""Key services on loopback: moto's KMS, a real Vault, and stand-ins for Google's and Azure's.

The stand-ins are written from the services' REST references, and check the token, the key and the algorithm.
"""

import base64
import json
import logging
import os
import socket
import ssl
import subprocess
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from engine.support.tools import CondaPackage, install_package
from tests.support.peer import FOLDER
from tests.support.serving import running, serving

VAULT = CondaPackage("vault", "2.0.1")
TOKEN = "fake-token-1234"
GOOGLE_KEY = "projects/shop/locations/global/keyRings/team/cryptoKeys/"
AZURE_HOST = "team.vault.test"


def _b64(data):
    return base64.b64encode(data).decode()


def certificate_for(folder, host):
    """Write a self-signed certificate and its key to one file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := folder / f"{host}.pem").write_bytes(certificate.public_bytes(pem) + private)
    return path


class JsonHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, document, **headers):
        data = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {
            "Content_Type": "application/json",
            "Content_Length": len(data),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)


class AwsKms:
    def __init__(self, endpoint):
        import boto3

        self.endpoint = endpoint
        self.client = boto3.Session().client("kms", endpoint_url=endpoint, region_name="us-east-1")

    def new_url(self):
        alias = f"alias/{uuid.uuid4().hex}"
        self.client.create_alias(
            AliasName=alias, TargetKeyId=self.client.create_key()["KeyMetadata"]["KeyId"]
        )
        return f"awskms://{alias}?region=us-east-1&endpoint={self.endpoint}&context_team=shop"


@pytest.fixture(scope="session")
def kms_endpoint():
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with running(make_server("127.0.0.1", 0, create_backend_app("kms"), threaded=True)) as server:
        yield server.url


@pytest.fixture
def aws_kms(kms_endpoint, monkeypatch, home):
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.setenv(name, "fake")
    monkeypatch.setenv("AWS_ENDPOINT_URL", kms_endpoint)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return AwsKms(kms_endpoint)


class GoogleKms:
    def __init__(self):
        self.keys, self.requests, self.denied = {}, [], set()
        """`denied` holds operations, and keys' URLs."""

    def new_url(self):
        self.keys[name := GOOGLE_KEY + uuid.uuid4().hex] = AESGCM(os.urandom(32))
        return f"gcpkms://{name}"

    def call(self, name, operation, body):
        self.requests.append(operation)
        if name not in self.keys or self.denied & {operation, f"gcpkms://{name}"}:
            return 403, {"error": {"message": f"Permission to {operation} denied on the resource."}}
        key, bound = self.keys[name], base64.b64decode(body.get("additionalAuthenticatedData", ""))
        if operation == "encrypt":
            nonce = os.urandom(12)
            return 200, {
                "ciphertext": _b64(nonce + key.encrypt(nonce, base64.b64decode(body["plaintext"]), bound))
            }
        sealed = base64.b64decode(body["ciphertext"])
        with suppress(InvalidTag):
            return 200, {"plaintext": _b64(key.decrypt(sealed[:12], sealed[12:], bound))}
        return 400, {"error": {"message": "Decryption failed."}}


@pytest.fixture
def google_kms(monkeypatch, home):
    """It also gives `TOKEN` to any service account, at `/token`."""
    # The client reads NO_GCE_CHECK only when it is imported.
    monkeypatch.setattr("google.auth.compute_engine._metadata._NO_GCE_CHECK", True)
    service = GoogleKms()

    class Handler(JsonHandler):
        def do_POST(self):
            body = self.body()
            if self.path == "/token":
                self.answer(200, {"access_token": TOKEN, "expires_in": 3600})
            elif self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.answer(401, {"error": {"message": "Invalid authentication credentials."}})
            else:
                self.answer(*service.call(*self.path.removeprefix("/v1/").split(":"), json.loads(body)))

    with serving(Handler) as service.endpoint:
        monkeypatch.setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS", service.endpoint)
        monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield service


class AzureVault:
    """It denies reading a key, as a role that may only encrypt and decrypt would."""

    OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)

    def __init__(self):
        self.key, self.names = rsa.generate_private_key(65537, 2048), set()

    def new_url(self):
        self.names.add(name := uuid.uuid4().hex)
        return f"azurekeyvault://{AZURE_HOST}/keys/{name}"

    def call(self, path, body):
        _, _, name, *_, operation = path.split("/") + [""] * (path.count("/") < 3)
        if name not in self.names or operation not in ("encrypt", "decrypt"):
            return 403, {
                "error": {"code": "Forbidden", "message": "The caller is not authorized.\r\nCaller: x"}
            }
        request = json.loads(body)
        if request["alg"] != "RSA-OAEP-256":
            return 400, {"error": {"code": "BadParameter", "message": "The key lacks that algorithm."}}
        work = self.key.public_key().encrypt if operation == "encrypt" else self.key.decrypt
        result = work(base64.urlsafe_b64decode(request["value"] + "=="), self.OAEP)
        value = base64.urlsafe_b64encode(result).decode().rstrip("=")
        return 200, {"kid": f"https://{AZURE_HOST}/keys/{name}/1", "value": value}


@pytest.fixture
def azure_vault(tmp_path_factory, monkeypatch, home):
    """A vault's URL can't have a port, so this is a proxy that answers itself. It is a managed identity too."""
    service, tls = AzureVault(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem := certificate_for(tmp_path_factory.mktemp("tls"), AZURE_HOST))
    challenge = 'Bearer authorization="https://login.test/tenant", resource="https://vault.test"'

    class Vault(JsonHandler):
        def do_POST(self):
            body = self.body()
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.answer(401, {"error": {"code": "Unauthorized"}}, WWW_Authenticate=challenge)
            else:
                self.answer(*service.call(urlsplit(self.path).path, body))

        do_GET = do_POST

        def log_message(self, *_):
            pass

    class Proxy(JsonHandler):
        def do_GET(self):
            expiry = str(int(datetime.now(UTC).timestamp()) + 86400)
            self.answer(200, {"access_token": TOKEN, "expires_on": expiry, "token_type": "Bearer"})

        def do_CONNECT(self):
            self.close_connection = True
            self.send_response(200 if self.path == f"{AZURE_HOST}:443" else 403)
            self.end_headers()
            with suppress(OSError), tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
                Vault(inner, self.client_address, self.server)

    with serving(Proxy) as endpoint:
        service.environment = {
            **dict.fromkeys(["https_proxy", "HTTPS_PROXY"], endpoint),
            **dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1"),
            **dict.fromkeys(["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"], str(pem)),
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": f"{endpoint}/token",
            "IDENTITY_HEADER": "fake",
        }
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        yield service


class Vault:
    """A server in its development mode, with TLS and the transit engine."""

    def __init__(self, address, authority):
        self.address = address
        self.environment = {"VAULT_ADDR": address, "VAULT_TOKEN": TOKEN, "VAULT_CACERT": str(authority)}

    def call(self, method, path, **body):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.load_verify_locations(self.environment["VAULT_CACERT"])
        request = Request(f"{self.address}/v1/{path}", json.dumps(body).encode(), method=method)
        request.add_header("X-Vault-Token", TOKEN)
        with build_opener(ProxyHandler({}), HTTPSHandler(context=tls)).open(request, timeout=60) as answer:
            return json.loads(answer.read() or "{}")

    def new_url(self):
        self.call("POST", f"transit/keys/{(name := uuid.uuid4().hex)}")
        return f"hashivault://{name}"

    def delete(self, url):
        path = f"transit/keys/{url.removeprefix('hashivault://')}"
        self.call("POST", f"{path}/config", deletion_allowed=True)
        self.call("DELETE", path)


@contextmanager
def _vault_process(folder, port):
    """Gives whether it started."""
    (config := folder / "vault.hcl").write_text("disable_clustering = true\n")
    command = [
        *(install() / "bin/vault", "server", "-dev-tls", "-dev-no-store-token", f"-config={config}"),
        *(
            f"-dev-root-token-id={TOKEN}",
            f"-dev-listen-address=127.0.0.1:{port}",
            f"-dev-tls-cert-dir={folder}",
        ),
        "-log-level=error",
    ]
    # Without this address, a library in Vault starts a D-Bus daemon and leaves it running.
    environment = {"HOME": str(folder), "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield any("Root Token" in line for line in process.stdout)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def vault_server(tmp_path_factory):
    # Another test may take the port before Vault does.
    for _ in range(5):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port, folder = probe.getsockname()[1], tmp_path_factory.mktemp("vault")
        with _vault_process(folder, port) as has_started:
            if has_started:
                server = Vault(f"https://127.0.0.1:{port}", folder / "vault-ca.pem")
                server.call("POST", "sys/mounts/transit", type="transit")
                yield server
                return
    pytest.fail("Vault didn't start")


@pytest.fixture
def hashivault(vault_server, monkeypatch, home):
    for name, value in vault_server.environment.items():
        monkeypatch.setenv(name, value)
    return vault_server


def install():
    return install_package(VAULT, FOLDER)


if __name__ == "__main__":
    install()
