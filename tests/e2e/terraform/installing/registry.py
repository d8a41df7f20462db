"""A provider registry on loopback, whose releases are archives of the real random provider."""

import hashlib
import io
import json
import random
import zipfile
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openpgp.composed import DetachedSignature, KeyType, SecretKeyParamsBuilder

from engine.providers.terraform.registry import PLATFORM
from tests.support.serving import running
from tests.support.terraform import program_of

PROGRAM = "terraform-provider-random_v3.9.0"
OTHER_PLATFORM = "freebsd_arm"
API = "/api/v1/hashicorp/random"


def archive(members: dict) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        for name, content in members.items():
            file.writestr(name if isinstance(name, zipfile.ZipInfo) else zipfile.ZipInfo(name), content)
    return packed.getvalue()


@cache
def real_archive() -> bytes:
    return archive({PROGRAM: program_of("random").read_bytes(), "LICENSE.txt": "Its terms"})


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def new_key():
    builder = SecretKeyParamsBuilder().version(4).key_type(KeyType.rsa(2048))
    return builder.can_certify(True).can_sign(True).primary_user_id("Publisher").generate()


publishers_key = cache(new_key)


def sign(key, content: bytes) -> bytes:
    return DetachedSignature.sign_binary_data(random.SystemRandom(), key, None, "sha256", content).to_bytes()


def archive_name(version: str, platform: str = PLATFORM) -> str:
    return f"terraform-provider-random_{version}_{platform}.zip"


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = {"/.well-known/terraform.json": {"providers.v1": "/api/v1/"}}
        """Bytes, a document, or the address to redirect to."""
        self.asked = {}
        """The Authorization that came with each path."""
        self.missing = 0
        """By how many bytes an archive is cut short."""

    def publish(self, version: str, content: bytes, elsewhere: bytes = b"another build") -> dict:
        """Gives the release's description, for a test to change."""
        system, architecture = PLATFORM.split("_")
        name, checksum = archive_name(version), sha256(content)
        listed = self.pages.setdefault(f"{API}/versions", {"versions": []})["versions"]
        entry = {
            "version": version,
            "protocols": ["5.0"],
            "platforms": [{"os": system, "arch": architecture}],
        }
        if entry not in listed:
            listed.append(entry)
        self.pages[f"/files/{name}"] = content
        self.pages[f"/files/{version}.sums"] = (
            f"{sha256(elsewhere)}  {archive_name(version, OTHER_PLATFORM)}\n{checksum}  {name}\n"
        ).encode()
        key = publishers_key()
        self.pages[f"/files/{version}.sig"] = sign(key, self.pages[f"/files/{version}.sums"])
        about = self.pages[release_path(version)] = {
            "protocols": ["5.0"],
            "os": system,
            "arch": architecture,
            "filename": name,
            "download_url": f"/files/{name}",
            "shasums_url": f"{self.url}/files/{version}.sums",
            "shasums_signature_url": f"{self.url}/files/{version}.sig",
            "shasum": checksum,
            "signing_keys": {"gpg_public_keys": [{"ascii_armor": key.to_public_key().to_armored()}]},
        }
        return about


def release_path(version: str) -> str:
    return f"{API}/{version}/download/{PLATFORM.replace('_', '/')}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked[self.path] = self.headers["Authorization"]
        if (page := self.server.pages.get(self.path)) is None:
            return self.send_error(404)
        content = page if isinstance(page, bytes) else json.dumps(page).encode()
        self.send_response(302 if isinstance(page, str) else 200)
        if isinstance(page, str):
            self.send_header("Location", page)
        missing = self.server.missing if self.path.endswith(".zip") else 0
        self.send_header("Content-Length", str(len(content) + missing))
        self.end_headers()
        return self.wfile.write(content)

    def log_message(self, *_):
        pass


def serving():
    return running(Server())
