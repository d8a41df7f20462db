"""Providers that this machine has already: in the tools folder, or in Terraform's caches and mirrors."""

import os
import re

import pytest

from engine.model.errors import StackdeckError
from engine.providers.terraform.registry import PLATFORM
from engine.providers.terraform.versions import PUBLIC_HOSTS
from tests.e2e.terraform.helpers import configure, write
from tests.e2e.terraform.installing.helpers import (
    PET,
    RANDOM,
    clear_downloads,
    find,
    locked,
    stub_archive,
    write_file,
)
from tests.e2e.terraform.installing.registry import OTHER_PLATFORM, PROGRAM, archive_name, sha256
from tests.support.terraform import offer, program_of


async def test_one_in_the_tools_folder_comes_first(shop, registry, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKDECK_TOOLS", str(tools := tmp_path / "tools"))
    write_file(tools / "terraform-provider-random_v3.1.0_x5", b"old")
    write_file(tools / "terraform-provider-randomizer", b"another")
    offer("random")
    assert (find(shop.folder).version, find(shop.folder, "> 3.1").version) == ("3.1.0", "3.9.0")

    (tools / "terraform-provider-random").symlink_to(program_of("random"))
    assert find(shop.folder, "99.0.0").path == tools / "terraform-provider-random"
    configure(shop, random={"version": "99.0.0"})
    write(shop, PET)
    await shop.up()
    assert (registry.asked, (shop.folder / "stackdeck.lock").exists()) == ({}, False)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("folder", "variable", "file", "settings"),
    [
        ("~/.terraform.d/plugins", "", "", ""),
        ("~/.local/share/opentofu/plugins", "", "", ""),
        ("terraform.d/plugins", "", "", ""),
        ("~/cache", "TF_PLUGIN_CACHE_DIR=cache", "", ""),
        ("~/cache", "", ".terraformrc", 'plugin_cache_dir = "$HOME/cache"'),
        ("~/m", "", ".tofurc", 'provider_installation {\n filesystem_mirror {\n  path = "$HOME/m"\n }\n}'),
        ("~/m", "TF_CLI_CONFIG_FILE=rc", "rc", 'filesystem_mirror { path = "$HOME/m" }'),
    ],
    ids=range(7),
)
def test_one_in_a_folder_of_terraforms_needs_no_registry(
    registry, root, home, monkeypatch, folder, variable, file, settings, packed
):
    place = root / os.path.expanduser(folder) / PUBLIC_HOSTS[packed] / "hashicorp/random"  # noqa: PTH111
    for version in "3.9.0", "3.10.0":
        if packed:
            write_file(place / archive_name(version), stub_archive(version))
        else:
            write_file(place / version / PLATFORM / PROGRAM, version.encode())
    write_file(place / "3.11.0" / OTHER_PLATFORM / PROGRAM, b"for another platform")
    (place / "3.12.0" / PLATFORM).mkdir(parents=True)
    if variable:
        monkeypatch.setenv(variable.partition("=")[0], str(home / variable.partition("=")[2]))
    if file:
        (home / file).write_text(settings)

    assert (find(root, "< 3.10").path.read_text(), find(root, "> 3.9").path.read_text()) == (
        "3.9.0",
        "3.10.0",
    )
    assert registry.asked == {}


def test_a_mirror_that_is_commented_out_is_not_used(registry, root, home):
    write_file(home / "m" / RANDOM / archive_name("3.9.0"), stub_archive("mirrored"))
    (home / ".tofurc").write_text('# filesystem_mirror { path = "$HOME/m" }')
    registry.publish("3.9.0", stub_archive("released"))

    assert find(root).path.read_text() == "released"


def test_a_mirrors_archive_is_held_to_the_lock_file_and_serves_no_other_project(registry, root, tmp_path):
    packed = write_file(
        root / "terraform.d/plugins" / RANDOM / archive_name("3.9.0"), stub_archive("patched")
    )
    registry.publish("3.9.0", stub_archive("released"))
    assert find(root).path.read_text() == "patched"
    assert locked(root) == {"3.9.0": {PLATFORM: sha256(stub_archive("patched"))}}

    assert (find(tmp_path).path.read_text(), find(root).path.read_text()) == ("released", "patched")

    packed.write_bytes(stub_archive("swapped"))
    with pytest.raises(StackdeckError, match=rf"{packed.name} doesn't have the checksum"):
        find(root)


def test_opentofu_records_the_same_checksums_and_what_it_installs_is_found(
    registry, root, home, run_tofu, monkeypatch
):
    registry.publish("3.9.0", stub_archive("x"))
    monkeypatch.setenv("TF_PLUGIN_CACHE_DIR", str(home / "cache"))
    (home / "cache").mkdir()
    find(root)
    theirs = run_tofu("3.9.0", "init")
    assert sha256(stub_archive("x")) in theirs
    assert set(re.findall(r'"zh:(\w+)"', theirs)) <= set(locked(root)["3.9.0"].values())
    (elsewhere := home / "elsewhere").mkdir()
    run_tofu("3.9.0", "providers", "mirror", str(elsewhere / "terraform.d/plugins"))
    clear_downloads(home)
    registry.asked.clear()

    assert find(home).path.is_relative_to(home / "cache")
    monkeypatch.delenv("TF_PLUGIN_CACHE_DIR")
    assert find(root).path.is_relative_to(root / ".terraform")
    assert (find(elsewhere).path.read_text(), registry.asked) == ("x", {})
