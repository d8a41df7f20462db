"""Downloading a provider from its registry."""

import shutil
import stat
import zipfile

import pytest

from engine.model.errors import StackdeckError
from engine.model.events import Fetching
from engine.providers.terraform.registry import PLATFORM
from tests.e2e.kubernetes.helpers import refusal
from tests.e2e.terraform.helpers import configure, write
from tests.e2e.terraform.installing.helpers import PET, find, installed, locked, stub_archive
from tests.e2e.terraform.installing.registry import (
    API,
    OTHER_PLATFORM,
    PROGRAM,
    archive,
    archive_name,
    real_archive,
    release_path,
    serving,
    sha256,
)

DISCOVERY = "/.well-known/terraform.json"


async def test_a_missing_provider_is_downloaded_once_and_recorded(shop, registry, home):
    registry.publish("3.9.0", real_archive())
    registry.publish("4.0.0", stub_archive("too new"))
    configure(shop, random={"version": "~> 3.1"})
    write(shop, PET)
    events = []

    plan = await shop.stack.preview(listener=events.append)

    assert plan.errors == ()
    labels = [each.label for each in events if isinstance(each, Fetching)]
    assert (labels[0], labels[-1]) == ("Looking for the provider hashicorp/random", "")
    assert "Unpacking the provider hashicorp/random 3.9.0" in labels
    assert locked(shop.folder) == {
        "3.9.0": {PLATFORM: sha256(real_archive()), OTHER_PLATFORM: sha256(b"another build")}
    }
    assert (await shop.stack.apply(plan)).outputs["pet"].count("-") == 2

    registry.asked.clear()
    shop.run("preview", "--expect-no-changes")
    assert registry.asked == {}

    registry.publish("3.10.0", stub_archive("newer"))
    shutil.rmtree(home / "stackdeck/terraform")
    assert "the provider hashicorp/random 3.9.0" in shop.run("destroy", "--yes").stderr


async def test_a_failed_download_fails_the_preview_and_the_next_one_tries_again(shop, registry):
    write(shop, PET)
    said = await refusal(shop)
    assert (
        f"can't download the provider hashicorp/random from {registry.url}: it has no such provider" in said
    )
    assert "put terraform-provider-random in STACKDECK_TOOLS" in said

    registry.publish("3.9.0", real_archive())
    assert (await shop.preview()).has_changes


def link() -> zipfile.ZipInfo:
    member = zipfile.ZipInfo("way-out")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def with_password() -> bytes:
    content = bytearray(stub_archive("x"))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


BAD_ARCHIVES = {
    "above": (archive({PROGRAM: "x", "../../escaped": "x"}), "not a regular file inside it"),
    "absolute": (archive({PROGRAM: "x", "/escaped": "x"}), "not a regular file inside it"),
    "link": (archive({PROGRAM: "x", link(): ".."}), "not a regular file inside it"),
    "file as folder": (archive({PROGRAM: "x", f"{PROGRAM}/inner": "x"}), "can't unpack"),
    "empty": (archive({}), "has no terraform-provider-random"),
    "another": (archive({"terraform-provider-randomizer": "x"}), "has no terraform-provider-random"),
    "page": (b"<html>Sign in</html>", "is damaged"),
    "flipped": (stub_archive("whole").replace(b"whole", b"holed"), "is damaged"),
    "password": (with_password(), "is damaged"),
}


@pytest.mark.parametrize("kind", BAD_ARCHIVES)
def test_a_bad_archive_installs_nothing(registry, root, home, kind):
    content, expected = BAD_ARCHIVES[kind]
    registry.publish("3.9.0", content)

    with pytest.raises(StackdeckError, match=expected):
        find(root)

    assert (installed(home), installed(root)) == ([], [])


@pytest.mark.parametrize(
    ("path", "page", "expected"),
    [
        (
            f"/files/{archive_name('3.9.0')}",
            stub_archive("y"),
            "doesn't have the checksum that its registry names",
        ),
        (f"/files/{archive_name('3.9.0')}", None, "HTTP Error 404"),
        ("/files/3.9.0.sums", f"{'0' * 64}  {archive_name('3.9.0')}".encode(), "give different checksums"),
        ("/files/3.9.0.sums", b"", "give different checksums"),
        (release_path("3.9.0"), None, f"version 3.9.0 has no build for {PLATFORM}"),
        (release_path("3.9.0"), {}, "its answer has no 'shasums_url'"),
        (release_path("3.9.0"), {"shasums_url": "file:///sums"}, "is not an HTTP URL"),
        (f"{API}/versions", {"versions": [{"version": "../3.9.0"}]}, "has no version"),
        (f"{API}/versions", {"versions": [3]}, "can't download"),
        (DISCOVERY, b"<html>Sign in</html>", "its answer is not JSON"),
        (DISCOVERY, {"modules.v1": "/"}, "its answer has no 'providers.v1'"),
        (DISCOVERY, None, "it is not a provider registry"),
    ],
    ids=range(12),
)
def test_a_bad_answer_installs_nothing(registry, root, home, path, page, expected):
    registry.publish("3.9.0", stub_archive("x"))
    registry.pages[path] = page

    with pytest.raises(StackdeckError, match=expected):
        find(root)

    assert (installed(home), installed(root)) == ([], [])


def test_a_download_that_is_cut_short_installs_nothing(registry, root, home):
    registry.publish("3.9.0", stub_archive("x"))
    registry.missing = 10

    with pytest.raises(StackdeckError, match="cut short"):
        find(root)

    assert installed(home) == []


def test_an_address_starts_from_where_a_redirect_has_led(registry, root):
    about = registry.publish("3.9.0", stub_archive("x"))
    registry.pages |= {
        DISCOVERY: "/api/services",
        "/api/services": {"providers.v1": "v1/"},
        release_path("3.9.0"): "/files/about",
        "/files/about": about | {"download_url": about["filename"]},
    }

    assert find(root).path.read_text() == "x"


def test_a_source_may_name_its_registry_whose_token_goes_to_no_other_server(registry, root, monkeypatch):
    monkeypatch.setenv("TF_TOKEN_127_0_0_1", "sesame")
    with serving() as own, serving() as files:
        about = files.publish("3.9.0", stub_archive("x"))
        own.publish("3.9.0", b"").update(about, download_url=files.url + about["download_url"])

        assert find(root, source=f"127.0.0.1:{own.server_port}/hashicorp/random").path.read_text() == "x"

    assert (set(own.asked.values()), set(files.asked.values()), registry.asked) == (
        {"Bearer sesame"},
        {None},
        {},
    )
