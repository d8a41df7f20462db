"""Where a Stack's program comes from: Git with a login, and Flux's artifacts."""

import base64
import hashlib
import io
import os
import ssl
import subprocess
import tarfile
from http.server import BaseHTTPRequestHandler

import pytest

from engine.gitops.messages import Artifact
from engine.gitops.run import checkout
from engine.model.errors import StackdeckError
from engine.sandbox.credentials import ensure_credentials
from engine.sandbox.layout import SandboxLayout
from tests.support.gitops import PAGE, Repository, condition, define
from tests.support.projects import HEADER
from tests.support.serving import serving
from tests.support.sshd import USER

PASSWORD = "p@ss $(word) 'x'"
FLUX = "source.toolkit.fluxcd.io"


def git_server(root, tls=None):
    """Git's own smart HTTP, behind a password."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (
                self.headers["Authorization"]
                != f"Basic {base64.b64encode(f'ci:{PASSWORD}'.encode()).decode()}"
            ):
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="git"')
                return self.end_headers()
            path, _, query = self.path.partition("?")
            variables = {
                "GIT_PROJECT_ROOT": str(root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            said = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | variables)
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + said)

        do_GET = do_POST = answer

    return serving(Handler, tls)


def file_server(files):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

    return serving(Handler)


def archive(files, links=None):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def test_a_private_repository_is_read_with_its_secret_which_the_program_never_sees(site):
    site.repository.commit("raise SystemExit('the wrong branch')")
    site.repository.git("switch", "--create", "live")
    revision = site.repository.commit(f"{PAGE}import os\nassert 'p@ss' not in str(os.environ)")
    site.repository.git("switch", "main")
    controller = site.start()
    with git_server(site.folder) as address:
        git = {"url": f"{address}/repository", "branch": "live", "secretRef": {"name": "git"}}
        site.add(source={"git": git}, approvePlan="auto")
        site.until("RunFailed", saying='there is no Secret "git"')
        site.secret("git", username="ci", password="not this one")
        site.until("SourceFailed", saying="Authentication failed")
        site.secret("git", username="ci", password=f"{PASSWORD}\n")
        site.change(interval="2h")
        assert site.until("Applied")["lastAppliedRevision"] == revision
    assert "not this one" not in controller.log


def test_over_https_the_server_must_be_signed_by_the_secrets_authority(tmp_path):
    ours, other = SandboxLayout(tmp_path / "ours"), SandboxLayout(tmp_path / "other")
    ensure_credentials(ours)
    ensure_credentials(other)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ours.server_certificate, ours.server_key)
    revision = Repository(tmp_path / "repository").commit(PAGE)
    login = {"username": "ci", "password": PASSWORD}
    with git_server(tmp_path, tls) as address:
        git = {"url": f"{address}/repository", "secretRef": {"name": "git"}}
        for name, trust in ("a", {}), ("b", {"ca.crt": other.ca.read_text()}):
            with pytest.raises(StackdeckError, match="certificate"):
                checkout.clone(git, login | trust, tmp_path / name)
        assert checkout.clone(git, login | {"ca.crt": ours.ca.read_text()}, tmp_path / "c") == revision


def test_over_ssh_the_host_must_be_the_known_one(servers, tmp_path):
    server, repository = servers(), Repository(tmp_path / "repository")
    revision = repository.commit(PAGE)
    git = {"url": f"ssh://{USER}@{server.address}{repository.folder}", "secretRef": {"name": "git"}}
    # As an editor on Windows would save it. OpenSSH takes it only with line feeds, and with the last one.
    login = {"identity": server.client_key.read_text().strip().replace("\n", "\r\n")}
    with pytest.raises(StackdeckError, match="needs the keys identity and known_hosts"):
        checkout.clone(git, login, tmp_path / "a")

    login["known_hosts"] = f"[127.0.0.1]:{server.port} {servers(started=False).host_key}"
    with pytest.raises(StackdeckError, match="Host key verification failed"):
        checkout.clone(git, login, tmp_path / "b")

    login["known_hosts"] = f"[127.0.0.1]:{server.port} {server.host_key}"
    assert checkout.clone(git, login, tmp_path / "c") == revision


@pytest.mark.parametrize("url", ["--upload-pack=touch {mark}", "ext::sh -c touch% {mark}"])
def test_an_address_is_never_a_command(url, tmp_path):
    with pytest.raises(StackdeckError, match="can't fetch"):
        checkout.clone({"url": url.format(mark=tmp_path / "mark")}, {}, tmp_path / "source")
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("path", ["..", "link", "a/../.."])
def test_a_path_stays_in_the_source(path, tmp_path):
    (tmp_path / "Pulumi.yaml").touch()
    (tmp_path / "source").mkdir()
    (tmp_path / "source/link").symlink_to(tmp_path)
    with pytest.raises(StackdeckError, match="is outside the source"):
        checkout.project_folder(tmp_path / "source", path)


@pytest.mark.parametrize(
    ("files", "links"),
    [({"../out": "x"}, {}), ({"{outside}/out": "x"}, {}), ({"up/out": "x"}, {"up": ".."})],
)
def test_an_artifact_writes_nothing_outside_its_folder(files, links, tmp_path):
    content = archive({name.format(outside=tmp_path): text for name, text in files.items()}, links)
    with file_server({"/a": content}) as address, pytest.raises(StackdeckError, match="the artifact r1"):
        checkout.unpack(Artifact(f"{address}/a", digest(content), "r1"), tmp_path / "source")
    assert not (tmp_path / "out").exists()


def define_git_repositories(site):
    """The tests stand in for source-controller: they serve the archives and write the source's status."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": anything}}
    names = {"kind": "GitRepository", "plural": "gitrepositories"}
    define(
        site.cluster,
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"gitrepositories.{FLUX}"},
            "spec": {"group": FLUX, "scope": "Namespaced", "names": names, "versions": [version]},
        },
    )


def test_a_source_of_flux_is_followed_and_its_digest_checked(site):
    define_git_repositories(site)
    files = {
        f"/{color}": archive(
            {
                "infra/Pulumi.yaml": "name: shop\nruntime: python",
                "infra/__main__.py": HEADER + PAGE.replace("red", color),
            }
        )
        for color in ("red", "blue")
    }

    def offer(color, like):
        artifact = {
            "url": f"{address}/{color}",
            "digest": digest(files[f"/{like}"]),
            "revision": f"main@{color}",
        }
        body = {"apiVersion": f"{FLUX}/v1", "kind": "GitRepository", "metadata": {"name": "repo"}}
        site.cluster.apply(
            site.path("gitrepositories", "repo", f"{FLUX}/v1"), body | {"status": {"artifact": artifact}}
        )

    site.start()
    site.add(
        source=None, sourceRef={"kind": "GitRepository", "name": "repo"}, path="./infra", approvePlan="auto"
    )
    site.until("SourceNotReady", saying='no GitRepository "repo"')
    with file_server(files) as address:
        offer("blue", like="red")
        assert "doesn't have the digest" in condition(site.until("SourceFailed"))["message"]
        assert site.config_map("web") is None
        for color in "red", "blue":
            offer(color, like=color)
            site.until("Applied", saying=f"main@{color}")
            assert site.config_map("web")["data"]["color"] == color


PAGES = """
from pathlib import Path
for path in sorted(Path("www").iterdir()):
    k8s.core.v1.ConfigMap(path.name, metadata={"name": path.name}, data={"text": path.read_text()})
"""


def test_an_image_that_flux_leaves_out_is_not_deleted_until_the_source_says_what_it_ignores(site):
    define_git_repositories(site)
    project = {"Pulumi.yaml": "name: shop\nruntime: python", "__main__.py": HEADER + PAGES, "www/index": "hi"}
    files = {"/whole": archive(project | {"www/logo.png": "logo"}), "/filtered": archive(project)}

    def offer(name, **spec):
        artifact = {"url": f"{address}/{name}", "digest": digest(files[f"/{name}"]), "revision": name}
        body = {"apiVersion": f"{FLUX}/v1", "kind": "GitRepository", "metadata": {"name": "repo"}}
        path = site.path("gitrepositories", "repo", f"{FLUX}/v1")
        site.cluster.apply(
            path, body | {"spec": {"interval": "1m", **spec}, "status": {"artifact": artifact}}
        )

    with file_server(files) as address:
        offer("whole", ignore=".git/")
        site.start()
        site.add(source=None, sourceRef={"kind": "GitRepository", "name": "repo"}, approvePlan="auto")
        site.until("Applied")

        offer("filtered")
        message = condition(site.until("SourceFailed"))["message"]
        assert (
            "files are missing from its source: the plan would delete what was made from logo.png" in message
        )
        assert 'set spec.ignore of the GitRepository "repo"' in message
        assert site.config_map("logo.png")

        offer("filtered", ignore=".git/")
        site.until("Applied", saying="filtered")
        assert site.config_map("logo.png") is None


def test_an_artifacts_empty_folder_is_unpacked(tmp_path):
    (tmp_path / "tree/images").mkdir(parents=True)
    with tarfile.open(tmp_path / "packed", "w:gz") as tar:
        tar.add(tmp_path / "tree", ".")
    content = (tmp_path / "packed").read_bytes()
    with file_server({"/a": content}) as address:
        checkout.unpack(Artifact(f"{address}/a", digest(content), "r1"), tmp_path / "source")
    assert (tmp_path / "source/images").is_dir()
