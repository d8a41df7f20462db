"""Finding and downloading providers, and the project's lock file."""

import json
import os
import re
import shutil
import stat
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.model.errors import StackdeckError
from engine.model.events import Fetching
from engine.providers.terraform import binaries
from engine.providers.terraform.registry import PLATFORM
from engine.providers.terraform.versions import PUBLIC_HOSTS, Source, newest
from engine.stack import OpenProject
from engine.tools import no_progress
from tests.e2e.kubernetes.scenes import refusal
from tests.e2e.terraform.registry import (
    API,
    ELSEWHERE,
    PROGRAM,
    archive,
    archive_name,
    real_archive,
    release_path,
    serving,
    sha256,
)
from tests.e2e.terraform.scenes import configure, write
from tests.support.terraform import offer, program_of, tofu

PET = 'pulumi.export("pet", tf("random_pet", "pet", length=3).id)'
RANDOM = f"{PUBLIC_HOSTS[0]}/hashicorp/random"
DISCOVERY = "/.well-known/terraform.json"


@pytest.fixture(autouse=True)
def registry(small_providers, home, monkeypatch):
    """It has no release yet, and this machine has no provider."""
    shutil.rmtree(home / ".terraform.d")
    with serving() as server:
        monkeypatch.setenv("STACKDECK_TERRAFORM_REGISTRY", server.url)
        yield server


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


def build(text: str) -> bytes:
    """For a test that runs nothing."""
    return archive({PROGRAM: text})


def find(root, constraint="", source="random"):
    return binaries.find(Source.parse(source), constraint, root, no_progress)


def locked(root) -> dict:
    return json.loads((root / "stackdeck.lock").read_text())["terraform"]["hashicorp/random"]


def installed(home) -> list[str]:
    return [path.name for path in home.rglob("*") if path.is_file()]


def put(path, content: bytes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def new_machine(home) -> None:
    shutil.rmtree(home / "stackdeck")


async def test_a_missing_provider_is_downloaded_once_and_recorded(shop, registry, home):
    registry.publish("3.9.0", real_archive())
    registry.publish("4.0.0", build("too new"))
    configure(shop, random={"version": "~> 3.1"})
    write(shop, PET)
    events = []

    plan = await shop.stack.preview(listener=events.append)

    assert plan.errors == ()
    labels = [each.label for each in events if isinstance(each, Fetching)]
    assert (labels[0], labels[-1]) == ("Looking for the provider hashicorp/random", "")
    assert "Unpacking the provider hashicorp/random 3.9.0" in labels
    assert locked(shop.folder) == {
        "3.9.0": {PLATFORM: sha256(real_archive()), ELSEWHERE: sha256(b"another build")}
    }
    assert (await shop.stack.apply(plan)).outputs["pet"].count("-") == 2

    registry.asked.clear()
    shop.run("preview", "--expect-no-changes")
    assert registry.asked == {}

    registry.publish("3.10.0", build("newer"))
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


def link() -> zipfile.ZipInfo:
    member = zipfile.ZipInfo("way-out")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def with_password() -> bytes:
    content = bytearray(build("x"))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


BAD_ARCHIVES = {
    "above": (archive({PROGRAM: "x", "../../escaped": "x"}), "no plain file inside it"),
    "absolute": (archive({PROGRAM: "x", "/escaped": "x"}), "no plain file inside it"),
    "link": (archive({PROGRAM: "x", link(): ".."}), "no plain file inside it"),
    "file as folder": (archive({PROGRAM: "x", f"{PROGRAM}/inner": "x"}), "can't unpack"),
    "empty": (archive({}), "has no terraform-provider-random"),
    "another": (archive({"terraform-provider-randomizer": "x"}), "has no terraform-provider-random"),
    "page": (b"<html>Sign in</html>", "is damaged"),
    "flipped": (build("whole").replace(b"whole", b"holed"), "is damaged"),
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
        (f"/files/{archive_name('3.9.0')}", build("y"), "doesn't have the checksum that its registry names"),
        (f"/files/{archive_name('3.9.0')}", None, "HTTP Error 404"),
        ("/files/3.9.0.sums", f"{'0' * 64}  {archive_name('3.9.0')}".encode(), "give different checksums"),
        ("/files/3.9.0.sums", b"", "give different checksums"),
        (release_path("3.9.0"), None, f"version 3.9.0 has no build for {PLATFORM}"),
        (release_path("3.9.0"), {}, "its answer has no 'shasums_url'"),
        (release_path("3.9.0"), {"shasums_url": "file:///sums"}, "is no web address"),
        (f"{API}/versions", {"versions": [{"version": "../3.9.0"}]}, "has no version"),
        (f"{API}/versions", {"versions": [3]}, "can't download"),
        (DISCOVERY, b"<html>Sign in</html>", "its answer is not JSON"),
        (DISCOVERY, {"modules.v1": "/"}, "its answer has no 'providers.v1'"),
        (DISCOVERY, None, "it is no registry"),
    ],
    ids=range(12),
)
def test_a_bad_answer_installs_nothing(registry, root, home, path, page, expected):
    registry.publish("3.9.0", build("x"))
    registry.pages[path] = page

    with pytest.raises(StackdeckError, match=expected):
        find(root)

    assert (installed(home), installed(root)) == ([], [])


def test_a_download_that_is_cut_short_installs_nothing(registry, root, home):
    registry.publish("3.9.0", build("x"))
    registry.missing = 10

    with pytest.raises(StackdeckError, match="cut short"):
        find(root)

    assert installed(home) == []


def test_an_address_starts_from_where_a_redirect_has_led(registry, root):
    about = registry.publish("3.9.0", build("x"))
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
        about = files.publish("3.9.0", build("x"))
        own.publish("3.9.0", b"").update(about, download_url=files.url + about["download_url"])

        assert find(root, source=f"127.0.0.1:{own.server_port}/hashicorp/random").path.read_text() == "x"

    assert (set(own.asked.values()), set(files.asked.values()), registry.asked) == (
        {"Bearer sesame"},
        {None},
        {},
    )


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


async def test_one_in_the_tools_folder_comes_first(shop, registry, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKDECK_TOOLS", str(tools := tmp_path / "tools"))
    put(tools / "terraform-provider-random_v3.1.0_x5", b"old")
    put(tools / "terraform-provider-randomizer", b"another")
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
            put(place / archive_name(version), build(version))
        else:
            put(place / version / PLATFORM / PROGRAM, version.encode())
    put(place / "3.11.0" / ELSEWHERE / PROGRAM, b"for another platform")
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
    put(home / "m" / RANDOM / archive_name("3.9.0"), build("mirrored"))
    (home / ".tofurc").write_text('# filesystem_mirror { path = "$HOME/m" }')
    registry.publish("3.9.0", build("released"))

    assert find(root).path.read_text() == "released"


def test_a_mirrors_archive_is_held_to_the_lock_file_and_serves_no_other_project(registry, root, tmp_path):
    packed = put(root / "terraform.d/plugins" / RANDOM / archive_name("3.9.0"), build("patched"))
    registry.publish("3.9.0", build("released"))
    assert find(root).path.read_text() == "patched"
    assert locked(root) == {"3.9.0": {PLATFORM: sha256(build("patched"))}}

    assert (find(tmp_path).path.read_text(), find(root).path.read_text()) == ("released", "patched")

    packed.write_bytes(build("swapped"))
    with pytest.raises(StackdeckError, match=rf"{packed.name} doesn't have the checksum"):
        find(root)


@pytest.fixture
def run_tofu(registry, root, home):
    """Its public registry is the test's own."""
    services = f'services = {{ "providers.v1" = "{registry.url}/api/v1/" }}'
    settings = put(home / "tofu.rc", f'host "{PUBLIC_HOSTS[0]}" {{\n{services}\n}}'.encode())

    def run(constraint, *arguments):
        wanted = {"source": "hashicorp/random", "version": constraint}
        (root / "main.tf.json").write_text(
            json.dumps({"terraform": {"required_providers": {"random": wanted}}})
        )
        (lock := root / ".terraform.lock.hcl").unlink(missing_ok=True)
        environment = os.environ | {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1"}
        done = subprocess.run(
            [tofu(), *arguments],
            cwd=root,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        return lock.read_text() if lock.exists() else done.stdout + done.stderr

    return run


def test_opentofu_records_the_same_checksums_and_what_it_installs_is_found(
    registry, root, home, run_tofu, monkeypatch
):
    registry.publish("3.9.0", build("x"))
    monkeypatch.setenv("TF_PLUGIN_CACHE_DIR", str(home / "cache"))
    (home / "cache").mkdir()
    find(root)
    theirs = run_tofu("3.9.0", "init")
    assert sha256(build("x")) in theirs
    assert set(re.findall(r'"zh:(\w+)"', theirs)) <= set(locked(root)["3.9.0"].values())
    (elsewhere := home / "elsewhere").mkdir()
    run_tofu("3.9.0", "providers", "mirror", str(elsewhere / "terraform.d/plugins"))
    new_machine(home)
    registry.asked.clear()

    assert find(home).path.is_relative_to(home / "cache")
    monkeypatch.delenv("TF_PLUGIN_CACHE_DIR")
    assert find(root).path.is_relative_to(root / ".terraform")
    assert (find(elsewhere).path.read_text(), registry.asked) == ("x", {})


VERSIONS = ["0.9.0", "1.0.0", "1.0.4", "1.0.10", "1.1.0", "1.10.0", "2.0.0-rc1", "2.0.0", "3.0.0-beta.1"]
CHOICES = {
    ">= 0": "2.0.0",
    "1.0.4": "1.0.4",
    "= 1.1": "1.1.0",
    "~> 1": "1.10.0",
    "~> 1.0": "1.10.0",
    "~> 1.0.4": "1.0.10",
    "~> 0.1": "0.9.0",
    ">= 1.0.0, < 1.10, != 1.1.0": "1.0.10",
    "<= 1.0": "1.0.0",
    "2.0.0-rc1": "2.0.0-rc1",
    "> 2.0.0-rc1": "2.0.0",
    "<= 2.0.0-rc1": "1.10.0",
    "> 2": None,
    "~> 3.0": None,
}


def test_the_newest_version_that_fits_is_chosen():
    assert {each: newest(VERSIONS, each) for each in CHOICES} == CHOICES
    assert newest(VERSIONS, "") == "2.0.0"


def test_opentofu_chooses_the_same_versions(registry, run_tofu):
    for version in VERSIONS:
        registry.publish(version, build(version))

    chosen = {each: re.search(r'version += "(.*)"', run_tofu(each, "init")) for each in CHOICES}

    assert {each: found and found[1] for each, found in chosen.items()} == CHOICES


@pytest.mark.parametrize(
    ("source", "constraint", "expected"),
    [
        ("random", "latest", "not a version constraint"),
        ("random", "^3.0", "not a version constraint"),
        ("random", "3.9.0,", "not a version constraint"),
        ("../random", "", "not a provider's source"),
        ("a/b/c/d", "", "not a provider's source"),
    ],
)
def test_a_bad_source_or_constraint_is_refused_before_any_request(
    registry, root, source, constraint, expected
):
    with pytest.raises(StackdeckError, match=expected):
        find(root, constraint, source)

    assert registry.asked == {}


def test_a_missing_extra_says_how_to_install_it(shop, tmp_path):
    write(shop, PET)
    put(tmp_path / "hiding/sitecustomize.py", b"import sys\nsys.modules['msgpack'] = None")

    said = shop.run("preview", status=1, env={"PYTHONPATH": str(tmp_path / "hiding")}).stderr

    assert "need Stackdeck's extra `terraform`: msgpack is missing" in said
    assert "'.[terraform]'" in said


@pytest.mark.parametrize(
    ("name", "source", "refused"),
    [
        ("local", "", "local"),
        ("random", "someone/random", "someone/random"),
        ("random", "", ""),
        ("random", RANDOM, ""),
    ],
)
async def test_the_sandbox_runs_only_providers_that_reach_nothing(shop, registry, name, source, refused):
    offer("local", "random")
    configure(shop, **{name: {"source": source or name}})
    write(shop, PET if name == "random" else 'tf("local_file", "note", filename="note.txt", content="x")')
    stack = OpenProject(shop.folder, sandbox=True).open("dev")
    try:
        plan = await stack.preview()
    finally:
        await stack.close()

    said = [each.message.partition(", and ")[2] for each in plan.errors]
    assert said == [f'the provider "{refused}" could reach anything'] * bool(refused)
    assert registry.asked == {}
