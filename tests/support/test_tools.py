"""Installs go through the real rattler, from a channel that each test builds and serves itself."""

import functools
import hashlib
import http.server
import io
import json
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler
from click.testing import CliRunner

from engine.model.errors import StackdeckError
from engine.support import tools
from engine.support.tools import CondaPackage, find_tool, install_tools
from tests.support.serving import running
from tui.cli.tools import install

SCRIPT = b"#!/bin/sh\necho hello\n"
ARCHIVE = "greeter-1.0-0.tar.bz2"


def build_channel(folder):
    subdir = str(rattler.Subdir.current())
    index = {"name": "greeter", "version": "1.0", "build": "0", "build_number": 0, "subdir": subdir}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/greet", "path_type": "hardlink"}]}
    files = {
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps(paths).encode(),
        "bin/greet": SCRIPT,
    }
    archive = folder / subdir / ARCHIVE
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:bz2") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    packed = archive.read_bytes()
    record = {**index, "depends": [], "size": len(packed), "sha256": hashlib.sha256(packed).hexdigest()}
    (folder / subdir / "repodata.json").write_text(json.dumps({"packages": {ARCHIVE: record}}))
    (folder / "noarch").mkdir()
    (folder / "noarch" / "repodata.json").write_text(json.dumps({"packages": {}}))
    return archive


class Channel(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        self.archive = build_channel(folder)
        self.downloads = 0
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder))

    def go_offline(self):
        self.shutdown()
        self.server_close()


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        self.server.downloads += self.command == "GET" and self.path.endswith(ARCHIVE)


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "TOOLS", {"greet": CondaPackage("greeter", "1.0")})
    monkeypatch.setenv("STACKDECK_HOME", str(tmp_path / "stackdeck home"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("STACKDECK_TOOLS", raising=False)
    with running(Channel(tmp_path / "channel")) as server:
        monkeypatch.setattr(tools, "CHANNEL", f"{server.url}/")
        yield server


def test_a_tool_is_installed_under_stackdecks_home_and_nowhere_else(tmp_path):
    program = find_tool("greet")

    assert program.is_relative_to(tmp_path / "stackdeck home" / "tools")
    assert subprocess.check_output([program]) == b"hello\n"
    assert not (tmp_path / "user").exists()


def test_a_download_reports_its_bytes(channel):
    reports = []
    find_tool("greet", lambda *report: reports.append(report))

    size = channel.archive.stat().st_size
    assert reports[0] == ("Installing greeter 1.0", 0, None)
    assert reports[-1] == ("Downloading greeter 1.0", size, size)


def test_an_installed_tool_needs_no_network(channel):
    program = find_tool("greet")
    channel.go_offline()

    assert find_tool("greet") == program


def test_the_chosen_folder_comes_first(tmp_path, monkeypatch, channel):
    monkeypatch.setenv("STACKDECK_TOOLS", str(tmp_path))
    (tmp_path / "greet").touch(0o755)

    assert find_tool("greet") == tmp_path / "greet"
    assert channel.downloads == 0


def test_a_tool_that_the_chosen_folder_lacks_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKDECK_TOOLS", str(tmp_path))

    assert find_tool("greet").read_bytes() == SCRIPT


def test_a_chosen_tool_that_cannot_run_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKDECK_TOOLS", str(tmp_path))
    (tmp_path / "greet").touch(0o644)

    with pytest.raises(StackdeckError, match="greet is not executable"):
        find_tool("greet")


def test_concurrent_callers_share_one_download(channel):
    with ThreadPoolExecutor(3) as threads:
        programs = set(threads.map(find_tool, ["greet"] * 3))

    assert [program.read_bytes() for program in programs] == [SCRIPT]
    assert channel.downloads == 1


def test_what_an_interrupted_install_left_is_not_used(tmp_path):
    torn = tmp_path / "stackdeck home" / "tools" / "greeter-1.0" / "bin" / "greet"
    torn.parent.mkdir(parents=True)
    torn.write_bytes(SCRIPT[:5])

    assert find_tool("greet") == torn
    assert torn.read_bytes() == SCRIPT


def test_ctrl_c_during_a_download_leaves_the_next_install_unharmed():
    def press_ctrl_c(label, done, total):
        if total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_tool("greet", press_ctrl_c)

    assert find_tool("greet").read_bytes() == SCRIPT


def test_being_offline_is_explained(channel):
    channel.go_offline()

    with pytest.raises(StackdeckError, match=r"can't download greeter 1\.0") as caught:
        find_tool("greet")
    assert "STACKDECK_TOOLS" in caught.value.diagnostic.hint


def test_a_failed_download_is_explained_and_can_be_tried_again(channel):
    aside = channel.archive.rename(channel.archive.with_name("aside"))
    with pytest.raises(StackdeckError, match=r"can't download greeter 1\.0"):
        find_tool("greet")

    aside.rename(channel.archive)
    assert find_tool("greet").read_bytes() == SCRIPT


def test_a_platform_without_the_package_is_named(channel):
    channel.archive.with_name("repodata.json").write_text(json.dumps({"packages": {}}))

    with pytest.raises(
        StackdeckError, match=rf"no greeter 1\.0 for this platform \({rattler.Subdir.current()}"
    ):
        find_tool("greet")


def test_a_filled_folder_stands_alone_and_is_filled_once(tmp_path, monkeypatch, channel):
    for _ in range(2):
        assert CliRunner().invoke(install, [str(tmp_path / "bin")]).exit_code == 0
    shutil.move(tmp_path / "bin", tmp_path / "moved")
    install_tools(tmp_path / "moved")
    monkeypatch.setenv("STACKDECK_TOOLS", str(tmp_path / "moved"))

    assert find_tool("greet").read_bytes() == SCRIPT
    assert channel.downloads == 1
    assert not (tmp_path / "stackdeck home").exists()
