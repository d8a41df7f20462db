"""One store, used in turn by Stackdeck and by the pulumi CLI."""

import json
import os

import pytest

from engine.api.project import OpenProject
from engine.model.errors import LockedError
from engine.model.plan import Kind
from tests.e2e.state.helpers import TIMEOUT_SECONDS, open_gate, state_of, wait_at_gate
from tests.support.peer import PEER, Pulumi, is_recent
from tests.support.projects import Shop

pytestmark = PEER

PROGRAM = """
config = pulumi.Config()
outer = pulumi.ComponentResource("shop:index:Outer", "outer", opts=pulumi.ResourceOptions(protect=True))
pulumi.ComponentResource("shop:index:Inner", "inner", opts=pulumi.ResourceOptions(parent=outer))
pulumi.export("db", {"port": 5432, "password": config.require_secret("password")})
pulumi.export("text", "<é 😀>")
"""
OUTPUTS = {"db": {"port": 5432, "password": "hunter2"}, "text": "<é 😀>"}
WAITING = """
import os, pathlib, time
if not pulumi.runtime.is_dry_run():
    pathlib.Path("../reached").touch()
    while not os.path.exists("../go"):
        time.sleep(0.02)
"""

# For tests of what a state says, which is the same on each kind of store.
in_a_folder = pytest.mark.parametrize("store_url", ["file"], indirect=True)


@pytest.fixture
def project(tmp_path, backend, store_url, monkeypatch):
    """Without a stack, on each kind of store."""
    monkeypatch.setenv("PULUMI_BACKEND_URL", store_url)
    shop = Shop(tmp_path / "shop")
    shop.write(PROGRAM)
    return shop


@pytest.fixture
def pulumi(tmp_path):
    return Pulumi(tmp_path / "shop")


def without(name, entries):
    return [{key: value for key, value in each.items() if key != name} for each in entries]


def test_pulumi_opens_our_store_and_previews_no_change(project, pulumi):
    project.run("stack", "init", "dev")
    project.run("config", "set", "--secret", "password", "hunter2")
    project.run("config", "set", "--path", "db.port", "5432")
    project.run("up", "--yes", "-m", "ours")

    pulumi.run("stack", "select", "dev")
    pulumi.run("preview", "--expect-no-changes")
    assert pulumi.json("stack", "output", "--show-secrets") == OUTPUTS
    for command in ("stack output", "config", "config --show-secrets", "config get password", "whoami"):
        assert pulumi.json(*command.split()) == project.json(*command.split()), command
    assert pulumi.json("stack", "ls") == without("updateInProgress", project.json("stack", "ls"))
    # Pulumi leaves every version at 0.
    assert without("version", pulumi.json("stack", "history")) == without("version", project.json("history"))

    pulumi.run("up", "--yes", "--skip-preview", "-m", "theirs")
    assert [each["message"] for each in project.json("history")] == ["theirs", "ours"]
    project.run("preview", "--expect-no-changes")


@in_a_folder
def test_pulumi_opens_a_state_that_names_the_outputs_read(project, pulumi):
    def names_read():
        return [each.names for each in OpenProject(project.folder).open("base").readers().stacks]

    project.write('pulumi.export("port", 5432)')
    project.run("stack", "init", "base")
    project.run("up", "--yes")
    project.write('pulumi.export("port", pulumi.StackReference("organization/shop/base").get_output("port"))')
    project.run("stack", "init", "dev")
    project.run("up", "--yes")
    assert names_read() == [{"port"}]

    pulumi.run("up", "--stack", "dev", "--yes", "--expect-no-changes")
    assert names_read() == [None]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"PULUMI_DIY_BACKEND_GZIP": "1", "PULUMI_DIY_BACKEND_LEGACY_LAYOUT": "1"},
        {"PULUMI_DIY_BACKEND_ZSTD": "1"},
    ],
    ids=["plain", "flat-gz", "zst"],
)
def test_we_open_pulumis_store_and_plan_nothing(project, pulumi, options):
    if "PULUMI_DIY_BACKEND_ZSTD" in options and not is_recent():
        pytest.skip("pulumi 3.125 can't write zstd")
    options = options | {"PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR": "1"}
    for command in ("stack init dev", "config set --secret password hunter2", "up --yes --skip-preview"):
        pulumi.run(*command.split(), env=options)
    state = state_of()
    assert state.layout.flat == ("PULUMI_DIY_BACKEND_LEGACY_LAYOUT" in options)
    assert state.load().key.endswith(".json") == (len(options) == 1)

    assert project.json("stack", "output", "--show-secrets") == OUTPUTS
    assert len(project.json("history", "1")["steps"]) == 3
    project.run("up", "--yes", "--expect-no-changes")
    pulumi.run("preview", "--expect-no-changes", env=options)


def test_each_imports_the_others_export_and_reads_its_rename(offline_shop, pulumi, tmp_path):
    shop, file = offline_shop, str(tmp_path / "export.json")
    shop.write(PROGRAM)
    pulumi.run("config", "set", "-s", "dev", "--secret", "password", "hunter2")
    shop.run("up", "--yes")
    for clear in ([], ["--show-secrets"]):
        shop.run("stack", "export", "--file", file, *clear)
        pulumi.run("stack", "import", "-s", "dev", "--file", file)
        pulumi.run("stack", "export", "-s", "dev", "--file", file, *clear)
        shop.run("stack", "import", "--file", file)
        assert shop.json("stack", "output", "--show-secrets") == OUTPUTS
        assert "hunter2" not in json.dumps(state_of().load().checkpoint.deployment)
    shop.run("stack", "rename", "prod")
    pulumi.run("preview", "-s", "prod", "--expect-no-changes")
    pulumi.run("stack", "rename", "-s", "prod", "live")
    shop.run("preview", "-s", "live", "--expect-no-changes")
    assert len(shop.json("history", "-s", "live")) == 1


def test_a_secret_made_in_a_program_reads_in_both_though_the_config_has_no_salt(offline_shop, pulumi):
    offline_shop.write('pulumi.export("key", pulumi.Output.secret("hunter2"))')
    offline_shop.run("up", "--yes")
    pulumi.run("up", "-s", "dev", "--yes", "--skip-preview", "--expect-no-changes")
    assert pulumi.json("stack", "output", "-s", "dev", "--show-secrets") == {"key": "hunter2"}
    offline_shop.run("preview", "--expect-no-changes")


def test_each_honours_the_others_lock(project, pulumi):
    project.write(WAITING)
    OpenProject(project.folder).create_stack("dev")
    lock = state_of().lock()
    lock.acquire()
    assert f"(pid {os.getpid()})" in pulumi.run("up", "-s", "dev", "--yes", "--skip-preview", fails=True)
    lock.release()

    with pulumi.start("up", "-s", "dev", "--yes", "--skip-preview") as process:
        try:
            wait_at_gate(project, process)
            assert f"(pulumi, pid {process.pid})" in project.run("up", "--yes", status=1).stderr
            with pytest.raises(LockedError):
                state_of().lock().acquire(take_over=True)
        finally:
            open_gate(project)
            output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert process.returncode == 0, output
    project.run("up", "--yes", "--expect-no-changes")


@in_a_folder
async def test_moves_that_pulumi_made_are_followed(project, pulumi):
    project.write('for name in "ab": pulumi.ComponentResource("shop:index:Page", name)')
    pulumi.run("stack", "init", "dev")
    pulumi.run("up", "--yes", "--skip-preview")
    project.write("""
        site = pulumi.ComponentResource("shop:index:Site", "site")
        for name in "ab":
            alias = pulumi.Alias(name=name, parent=pulumi.ROOT_STACK_RESOURCE)
            opts = pulumi.ResourceOptions(parent=site, aliases=[alias])
            pulumi.ComponentResource("shop:index:Page", name + "2", opts=opts)
    """)
    pulumi.run("up", "--yes", "--skip-preview")

    try:
        for steps in project.stack.compare(1, 2)[0], [each.step for each in project.stack.report(2).steps]:
            assert {each.urn.name: each.old and each.old.urn.name for each in steps} == {
                "site": None,
                "a2": "a",
                "b2": "b",
            }
        assert not (await project.preview(kind=Kind.ROLLBACK, version=1)).has_work
    finally:
        await project.close()
