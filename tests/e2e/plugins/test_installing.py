"""Finding, downloading and removing plugins."""

import hashlib
import os
import tarfile
from http.server import BaseHTTPRequestHandler

import pytest

from engine.model.errors import StackdeckError
from engine.model.events import Fetching
from engine.providers.plugins import cache, download
from engine.support.tools import no_progress
from tests.e2e.kubernetes.helpers import refusal
from tests.e2e.plugins.helpers import LAUNCHER, archive, write
from tests.support.serving import running, web_server

ASSET = f"pulumi-resource-fake-v1.0.0-{download.this_platform()}.tar.gz"


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if not self.path.endswith(f"/{ASSET}"):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.content) + server.missing))
            self.end_headers()
            return self.wfile.write(server.content)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with running(web_server(Handler)) as server:
        server.asked, server.content, server.missing = [], archive(), 0
        monkeypatch.setenv("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", f"^(?!http://127)={server.url}/mirror")
        yield server


async def test_a_missing_plugin_is_downloaded_once_at_the_version_that_the_sdk_asks_for(
    shop, plugin_files, server
):
    write(shop, 'Box("a")\nBox("b", Options(provider=Provider("own")))')
    events = []

    plan = await shop.stack.preview(listener=events.append)

    assert (plan.errors, server.asked) == ((), [f"/mirror/{ASSET}"])
    fetching = [each for each in events if isinstance(each, Fetching)]
    assert (fetching[0].label, fetching[-1].label) == ("Downloading the plugin fake 1.0.0", "")


async def test_an_sdk_may_name_its_own_server_and_a_destroy_finds_it_again(shop, plugin_files, server):
    write(shop, f'Box("a", Options(plugin_download_url="{server.url}/${{VERSION}}/${{NAME}}/"))')
    await shop.up()
    shop.run("plugin", "rm", "--all", "--yes")

    assert "Downloading the plugin fake 1.0.0..." in shop.run("destroy", "--yes").stderr
    assert (server.asked, plugin_files.boxes()) == ([f"/1.0.0/fake/{ASSET}"] * 2, {})


async def test_one_on_path_comes_first_and_a_failed_download_says_what_to_do(
    shop, plugin_files, server, tmp_path, monkeypatch
):
    write(shop, 'Box("a", Options(version="2.0.0"))')
    said = await refusal(shop)
    assert "can't download the plugin fake 2.0.0: 127.0.0.1: HTTP Error 404" in said
    assert "stackdeck plugin install resource fake 2.0.0" in said

    (tmp_path / "pulumi-resource-fake").write_text(LAUNCHER)
    (tmp_path / "pulumi-resource-fake").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    await shop.preview()
    assert len(server.asked) == 1


def test_install_list_and_remove(shop, server, home):
    install = "plugin", "install", "resource", "fake", "v1.0.0", "--server", server.url
    shop.run(*install, "--checksum", hashlib.sha256(server.content).hexdigest())
    assert "already" in shop.run(*install).stderr
    assert server.asked == [f"/{ASSET}"]
    program = home / "pulumi/plugins/resource-fake-v1.0.0/pulumi-resource-fake"
    assert program.stat().st_mode & 0o7777 == 0o755
    [listed] = shop.json("plugin", "ls")
    assert (
        listed.items()
        >= {"name": "fake", "kind": "resource", "version": "1.0.0", "size": len(LAUNCHER)}.items()
    )

    shop.run("plugin", "rm", "resource", "fake", status=1)
    shop.run("plugin", "rm", "resource", "fake", "1.0.0", "--yes")
    assert list((home / "pulumi/plugins").iterdir()) == []


def link(kind: bytes) -> tarfile.TarInfo:
    info = tarfile.TarInfo("way-out")
    info.type, info.linkname = kind, ".."
    return info


@pytest.mark.parametrize(
    ("content", "missing", "checksum", "expected"),
    [
        (archive({"../../escaped": "x"}), 0, "", "not a regular file inside it"),
        (archive({"/escaped": "x"}), 0, "", "not a regular file inside it"),
        (archive({"way-out": link(tarfile.SYMTYPE)}), 0, "", "not a regular file inside it"),
        (archive({"way-out": link(tarfile.LNKTYPE)}), 0, "", "not a regular file inside it"),
        (archive({"README": "x"}), 0, "", "has no pulumi-resource-fake"),
        (b"<html>Sign in</html>", 0, "", "is damaged"),
        (archive(), 10, "", "cut short"),
        (archive(), 0, "00" * 32, f"doesn't have the checksum {'00' * 32}, and"),
    ],
    ids=range(8),
)
def test_a_bad_archive_installs_nothing(server, home, content, missing, checksum, expected):
    server.content, server.missing = content, missing

    with pytest.raises(StackdeckError, match=expected):
        download.install("fake", "1.0.0", server.url, {download.this_platform(): checksum}, no_progress)

    assert [path.name for path in (home / "pulumi").rglob("*")] == ["plugins"]


@pytest.mark.parametrize(
    ("name", "version"), [("../fake", "1.0.0"), ("fake", "1.0.0/../x"), ("fake", "latest")]
)
def test_a_name_or_version_cannot_lead_out_of_the_folder(server, name, version):
    with pytest.raises(StackdeckError, match="plugin's"):
        download.install(name, version, server.url, {}, no_progress)


def test_without_a_version_the_newest_whole_release_is_taken(home):
    for version in "1.9.0", "1.10.0", "2.0.0-alpha.1", "3.0.0":
        (folder := home / f"pulumi/plugins/resource-my-fake-v{version}").mkdir(parents=True)
        (folder / "pulumi-resource-my-fake").touch()
    cache.partial_marker(folder).touch()

    assert cache.in_cache("my-fake", "").parent.name == "resource-my-fake-v1.10.0"
    assert cache.in_cache("my-fake", "3.0.0") is None
