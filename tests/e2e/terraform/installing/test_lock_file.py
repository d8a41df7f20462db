"""The versions and checksums that a project's lock file holds."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.model.errors import StackdeckError
from engine.providers.terraform.registry import PLATFORM
from tests.e2e.terraform.installing.helpers import build, find, installed, locked, new_machine
from tests.e2e.terraform.installing.registry import ELSEWHERE, sha256


def test_the_lock_file_holds_its_version_until_the_constraint_leaves_it_behind(registry, root, home):
    registry.publish("3.8.0", build("old"))
    find(root)
    registry.publish("3.9.0", build("new"))
    new_machine(home)

    assert find(root, "~> 3.0").path.read_text() == "old"
    assert find(root, ">= 3.9").path.read_text() == "new"
    assert (find(root).version, find(root, "3.8.0").version) == ("3.9.0", "3.8.0")
    with pytest.raises(StackdeckError, match=r'that fits "~> 5\.0"') as raised:
        find(root, "~> 5.0")
    assert raised.value.diagnostic.hint == "The newest is 3.9.0."


def test_projects_share_a_download_and_each_records_every_platform(registry, tmp_path):
    registry.publish("3.9.0", build("x"))
    *together, later = roots = [tmp_path / name for name in "abcd"]
    for each in roots:
        each.mkdir()
    with ThreadPoolExecutor() as pool:
        [first] = set(pool.map(find, together))
    registry.asked.clear()

    assert (find(later), registry.asked) == (first, {})
    assert all(locked(each)["3.9.0"].keys() == {PLATFORM, ELSEWHERE} for each in roots)


@pytest.mark.parametrize(
    "change",
    [{"content": build("swapped")}, {"content": build("x"), "elsewhere": b"swapped"}],
    ids=["here", "elsewhere"],
)
def test_a_release_that_has_changed_is_refused_until_it_is_trusted(registry, root, home, change):
    registry.publish("3.9.0", build("x"))
    find(root)
    before = locked(root)
    new_machine(home)
    registry.publish("3.9.0", **change)

    with pytest.raises(StackdeckError, match=r"doesn't have the checksum that stackdeck\.lock records"):
        find(root)

    assert (locked(root), installed(home)) == (before, [])
    (root / "stackdeck.lock").unlink()
    find(root)
    assert locked(root) != before


def test_a_download_does_not_stand_in_for_the_build_that_the_lock_file_names(registry, root):
    registry.publish("3.9.0", build("first"))
    find(root)
    registry.publish("3.9.0", build("second"))
    lock = root / "stackdeck.lock"
    lock.write_text(lock.read_text().replace(sha256(build("first")), sha256(build("second"))))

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
    registry.publish("3.9.0", build("x"))
    (root / "stackdeck.lock").write_text(text)

    with pytest.raises(StackdeckError, match=expected):
        find(root)

    assert (root / "stackdeck.lock").read_text() == text
