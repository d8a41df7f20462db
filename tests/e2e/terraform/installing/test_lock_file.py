"""The versions and checksums that a project's lock file holds."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.api.project import OpenProject
from engine.model.access import Access
from engine.model.errors import StackdeckError
from engine.providers.terraform.registry import PLATFORM
from tests.e2e.terraform.helpers import write
from tests.e2e.terraform.installing.helpers import PET, clear_downloads, find, installed, locked, stub_archive
from tests.e2e.terraform.installing.registry import OTHER_PLATFORM, sha256


def test_the_lock_file_holds_its_version_until_the_constraint_leaves_it_behind(registry, root, home):
    registry.publish("3.8.0", stub_archive("old"))
    find(root)
    registry.publish("3.9.0", stub_archive("new"))
    clear_downloads(home)

    assert find(root, "~> 3.0").path.read_text() == "old"
    assert find(root, ">= 3.9").path.read_text() == "new"
    assert (find(root).version, find(root, "3.8.0").version) == ("3.9.0", "3.8.0")
    with pytest.raises(StackdeckError, match=r'that fits "~> 5\.0"') as raised:
        find(root, "~> 5.0")
    assert raised.value.diagnostic.hint == "The newest is 3.9.0."


def test_projects_share_a_download_and_each_records_every_platform(registry, tmp_path):
    registry.publish("3.9.0", stub_archive("x"))
    *together, later = roots = [tmp_path / name for name in "abcd"]
    for each in roots:
        each.mkdir()
    with ThreadPoolExecutor() as pool:
        [first] = set(pool.map(find, together))
    registry.asked.clear()

    assert (find(later), registry.asked) == (first, {})
    assert all(locked(each)["3.9.0"].keys() == {PLATFORM, OTHER_PLATFORM} for each in roots)


@pytest.mark.parametrize(
    "change",
    [{"content": stub_archive("swapped")}, {"content": stub_archive("x"), "elsewhere": b"swapped"}],
    ids=["here", "elsewhere"],
)
def test_a_release_that_has_changed_is_refused_until_it_is_trusted(registry, root, home, change):
    registry.publish("3.9.0", stub_archive("x"))
    find(root)
    before = locked(root)
    clear_downloads(home)
    registry.publish("3.9.0", **change)

    with pytest.raises(StackdeckError, match=r"doesn't have the checksum that stackdeck\.lock records"):
        find(root)

    assert (locked(root), installed(home)) == (before, [])
    (root / "stackdeck.lock").unlink()
    find(root)
    assert locked(root) != before


def test_a_download_does_not_stand_in_for_the_build_that_the_lock_file_names(registry, root):
    registry.publish("3.9.0", stub_archive("first"))
    find(root)
    registry.publish("3.9.0", stub_archive("second"))
    lock = root / "stackdeck.lock"
    lock.write_text(lock.read_text().replace(sha256(stub_archive("first")), sha256(stub_archive("second"))))

    assert find(root).path.read_text() == "second"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<<<<<<< HEAD", "is damaged"),
        ('{"format": 1, "terraform": {"hashicorp/random": {"3.9.0": 1}}}', "is damaged"),
        ('{"format": 2}', "newer format"),
    ],
)
def test_a_lock_file_that_cannot_be_understood_is_left_as_it_is(registry, root, text, expected):
    registry.publish("3.9.0", stub_archive("x"))
    (root / "stackdeck.lock").write_text(text)

    with pytest.raises(StackdeckError, match=expected):
        find(root)

    assert (root / "stackdeck.lock").read_text() == text


async def test_a_preview_in_the_browser_does_not_write_the_lock_file(registry, root, shop):
    registry.publish("3.9.0", stub_archive("x"))
    write(shop, PET)
    stack = OpenProject(shop.folder, access=Access.UPDATE).open("dev")
    missing = await stack.preview()
    assert not registry.asked
    find(root)
    (root / "stackdeck.lock").unlink()
    downloaded = await stack.preview()
    await stack.close()

    for plan in missing, downloaded:
        assert "has to be added to stackdeck.lock" in plan.errors[0].message
    assert not (shop.folder / "stackdeck.lock").exists()
