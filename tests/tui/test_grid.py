"""The grid of projects and stacks."""

import asyncio

import pytest

from engine.api.project import OpenProject
from engine.model.errors import StoreError
from engine.state.local import LocalStore
from tests.support.platforms import CHAIN, reference
from tests.support.projects import PASSPHRASE
from tests.support.repositories import Repo
from tests.tui.programs import SITE
from tui.screens.grid import GridScreen


def grid(driver):
    return next(each for each in driver.app.screen_stack if isinstance(each, GridScreen))


def cell(driver, project, stage="dev"):
    """The text of a cell, as it is on the screen."""
    lines = driver.lines
    top = next((at for at, line in enumerate(lines) if line.startswith(f"│ {project} ")), None)
    if top is None or f" {stage} " not in lines[1]:
        return ""
    start, width = lines[1].index(f" {stage} "), grid(driver).pane.rows.columns.cell_width
    return " ".join(" ".join(line[start : start + width] for line in lines[top : top + 2]).split())


async def see_cell(driver, project, *texts, stage="dev"):
    await driver.until(
        lambda: all(each in cell(driver, project, stage) for each in texts), f"{project} {texts}"
    )


async def go_to(driver, project):
    await driver.see(f"│ {project} ")
    await driver.press("/", *project, "enter", "escape")
    await driver.see(f"─ {project}")


async def deploy(projects, *names):
    for name in names or projects:
        await asyncio.to_thread(lambda name=name: OpenProject(projects[name].folder).ensure_stack("dev"))
        await projects[name].up()


@pytest.fixture
def runs(tmp_path):
    """A program that starts with `runs.line` notes each of its previews."""

    class Runs:
        file = tmp_path / "runs"
        line = f"open({str(file)!r}, 'a').write(pulumi.get_project() + ' ')\n"

        def take(self):
            found = self.file.read_text().split() if self.file.exists() else []
            self.file.write_text("")
            return set(found)

    return Runs()


async def test_it_paints_from_the_stores_and_a_save_plans_only_what_it_reaches(projects, workbench, runs):
    projects.add({name: runs.line + program for name, program in CHAIN.items()}, stacks=["prod", "dev"])
    repo = Repo.init(projects.folder)
    repo.commit("First", {".gitignore": "__pycache__"})
    await deploy(projects)
    repo.commit("Second", {"blog/notes.txt": ""})
    runs.take()
    async with workbench(projects.folder) as driver:
        await see_cell(driver, "blog", "1 commit behind", "just now")
        await see_cell(driver, "apps", "not deployed", stage="prod")
        assert [line.split()[1] for line in driver.lines[2:10:2]] == ["blog", "network", "database", "apps"]
        assert driver.lines[1].index("dev") < driver.lines[1].index("prod")
        assert runs.take() == set()

        await driver.press("down", "enter")
        await driver.planned("network / dev", "no changes")
        await driver.press("escape")
        await see_cell(driver, "network", "▌✓ no changes")
        assert runs.take() == {"network"}

        projects["network"].edit("shop.test", "store.test")
        await see_cell(driver, "apps", "~1 output after database")
        await driver.see("shop.test → store.test", "Then database/dev", "db.shop.test → db.store.test")
        assert runs.take() == {"network", "database", "apps"}

        projects["network"].edit("store.test", "shop.test")
        await see_cell(driver, "apps", "no changes")
        assert "not deployed" in cell(driver, "apps", "prod")


async def test_one_approval_updates_the_linked_stacks_in_order_and_no_other(projects, workbench):
    projects.add(CHAIN, stacks=["dev", "prod"])
    async with workbench(projects.folder, "dev") as driver:
        await go_to(driver, "database")
        await driver.press("u")
        await driver.see("Update 3 stacks of dev?", "after database/dev", "sql://db.shop.test")
        await driver.press("y")

        await driver.see("Stacks of dev: 3 updated")
        await see_cell(driver, "apps", "no changes")
        await see_cell(driver, "blog", "+1 pending")
    assert projects.deployed().keys() == {"network", "database", "apps"}
    assert projects.deployed()["apps"] == {"url": "sql://db.shop.test"}
    assert projects.deployed("prod") == {}


async def test_a_conditional_plan_can_be_applied_only_after_its_producer(projects, workbench):
    projects.add({name: CHAIN[name] for name in ("network", "database")})
    async with workbench(projects.folder) as driver:
        await driver.see("2 projects")
        await driver.press("p")
        await see_cell(driver, "database", "after network")
        await go_to(driver, "database")
        await driver.press("enter")
        await driver.planned("database / dev", "Conditional on the update of network/dev")
        await driver.press("u")
        await driver.see("Update network/dev first")

        await driver.press("escape", "up", "enter")
        await driver.planned("network / dev")
        await driver.update(1)
        await driver.press("escape")
        await see_cell(driver, "database", "+1 pending")
        await driver.press("down", "enter")
        await driver.planned("database / dev")
        await driver.update(1)
    assert projects.deployed()["database"] == {"host": "db.shop.test"}


async def test_a_save_in_any_linked_stack_blocks_the_open_dialog(projects, workbench):
    projects.add(CHAIN)
    async with workbench(projects.folder) as driver:
        await go_to(driver, "apps")
        await driver.press("u")
        await driver.see("Update 3 stacks of dev?")
        projects["network"].edit("shop.test", "store.test")
        await driver.see("The plan has changed since this opened")
        await driver.press("y")

        assert grid(driver).model.run is None


async def test_a_guarded_stack_makes_the_one_approval_take_the_name(projects, workbench):
    projects.add({name: CHAIN[name] for name in ("network", "database")})
    (projects["database"].folder / "Pulumi.dev.yaml").write_text('config:\n  stackdeck:guarded: "true"\n')
    async with workbench(projects.folder) as driver:
        await see_cell(driver, "database", "guarded")
        await go_to(driver, "network")
        await driver.press("u")
        await driver.see("GUARDED · Update 2 stacks of dev?", "Type dev to confirm")
        await driver.press(*"dev", "enter")

        await driver.see("Stacks of dev: 2 updated")


async def test_each_trouble_spoils_only_its_own_cell(projects, workbench, backend, monkeypatch):
    projects.add(
        dict.fromkeys(["damaged", "failing", "fine", "locked", "unparsed"], CHAIN["blog"])
        | {"secret": CHAIN["network"]}
    )
    await deploy(projects, "damaged", "locked", "secret")
    (backend / ".pulumi/stacks/damaged/dev.json").write_text("{")
    (locks := backend / ".pulumi/locks/organization/locked/dev").mkdir(parents=True, exist_ok=True)
    (locks / "other.json").write_text(
        '{"pid": 1, "username": "ci", "hostname": "far", "timestamp": "2026-01-01T00:00:00Z"}'
    )
    projects["failing"].write('raise ValueError("planted")')
    projects["unparsed"].edit("name: ", "name: [", "Pulumi.yaml")
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    async with workbench(projects.folder) as driver:
        await see_cell(driver, "damaged", "can't be read")
        await see_cell(driver, "unparsed", "can't be opened")
        await driver.press("p")
        await see_cell(driver, "failing", "preview failed")
        await see_cell(driver, "fine", "+1 pending")
        await see_cell(driver, "locked", "locked by ci")
        await see_cell(driver, "secret", "needs a passphrase")

        await go_to(driver, "locked")
        await driver.press("u")
        await driver.see("locked/dev can't be updated: it is locked by ci@far")

        await go_to(driver, "secret")
        await driver.press("f")
        await driver.see("It is kept in memory")
        await driver.press(*PASSPHRASE, "enter")
        await see_cell(driver, "secret", "no changes")


async def test_a_cycle_is_named_and_clears_when_it_is_removed(projects, workbench):
    projects.add({"one": reference("two"), "two": reference("one")})
    async with workbench(projects.folder) as driver:
        await driver.see("2 projects")
        await driver.press("u")
        await driver.see("in a cycle", "one/dev → two/dev")

        projects["two"].write("")
        await see_cell(driver, "one", "+1 after two")


async def test_an_update_from_elsewhere_reaches_the_cell_and_its_consumers(projects, workbench):
    projects.add({name: CHAIN[name] for name in ("network", "database")})
    await deploy(projects)
    async with workbench(projects.folder) as driver:
        await go_to(driver, "database")
        await driver.press("enter")
        await driver.planned("database / dev", "no changes")
        await driver.press("escape")

        projects["network"].edit("shop.test", "store.test")
        await projects["network"].up()

        await see_cell(driver, "database", "~1 output pending")


async def test_a_planned_stack_shows_its_drift_and_its_failing_pods(projects, workbench, shop, cluster):
    projects.add({"site": SITE})
    await deploy(projects)
    cluster.patch(shop.path("configmaps", "settings"), {"data": {"colour": "blue"}})
    crashing = {"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "nginx:crash"}]}}}}
    cluster.patch(shop.path("deployments", "web", "apps/v1"), crashing)
    async with workbench(projects.folder) as driver:
        await see_cell(driver, "site", "just now")
        await driver.press("p")
        await see_cell(driver, "site", "2 drifted")

        async def read_again():
            while True:
                for each in grid(driver).model.cells.values():
                    each.objects_due = 0
                await asyncio.sleep(0.2)

        grid(driver).tasks.start("test", read_again)
        await see_cell(driver, "site", "✗ 1 failing")
        await driver.see("CrashLoopBackOff")


async def test_a_stop_starts_no_other_stack(projects, workbench):
    waits = "import time\nwhile not pulumi.runtime.is_dry_run(): time.sleep(0.02)\n"
    projects.add({"network": waits + CHAIN["network"], "database": CHAIN["database"]})
    async with workbench(projects.folder) as driver:
        await driver.see("2 projects")
        await driver.approve()
        await see_cell(driver, "database", "waits for network")
        await driver.press("enter")
        await driver.see("An update is running")
        await driver.press("ctrl+c")
        await driver.see("Stop the update?")
        await driver.press("y")

        await driver.see("Stacks of dev:", "not started")
    assert "database" not in projects.deployed()


async def test_a_removed_producer_takes_its_outputs_out_of_the_consumers_plan(projects, workbench):
    projects.add({name: CHAIN[name] for name in ("network", "database")})
    async with workbench(projects.folder) as driver:
        await driver.see("2 projects")
        await driver.press("p")
        await see_cell(driver, "database", "after network")

        (projects["network"].folder / "Pulumi.dev.yaml").unlink()
        await grid(driver).model.read_stores(discover=True)

        await see_cell(driver, "database", "preview failed")


async def test_two_stacks_of_one_project_never_run_at_once_unless_one_reads_the_other(
    projects, workbench, tmp_path
):
    program = f"""
    import os, time
    os.mkdir({str(tmp_path / "building")!r})
    time.sleep(0.3)
    os.rmdir({str(tmp_path / "building")!r})
    if pulumi.get_stack() == "dev":
        pulumi.StackReference("prod")
    """
    projects.add({"site": program}, stacks=["dev", "prod", "staging"])
    async with workbench(projects.folder) as driver:
        await driver.see("1 project")
        await driver.press("p")

        await driver.see("3 of 3 planned stacks to update")
        assert "after site" in cell(driver, "site")


async def test_copied_config_plans_the_target(projects, workbench):
    projects.add({"blog": 'pulumi.export("title", pulumi.Config().get("title"))'}, stacks=["dev", "prod"])
    (projects["blog"].folder / "Pulumi.dev.yaml").write_text("config:\n  blog:title: Latest\n")
    async with workbench(projects.folder) as driver:
        await driver.see("1 project")
        await driver.press("=", "enter")
        await driver.see("dev → prod", "Latest")
        await driver.press("a", "u")
        await driver.see("Copy 1 config value from dev to prod?")
        await driver.press("y")

        await see_cell(driver, "blog", "▌+1 pending", stage="prod")
        await driver.see("blog / prod", "Latest")


async def test_a_missing_stack_is_created_and_columns_that_do_not_fit_are_counted(projects, workbench):
    projects.add({"blog": CHAIN["blog"]}, stacks=["dev", "eu", "prod", "staging", "us"])
    projects.add({"wiki": ""}, stacks=[])
    async with workbench(projects.folder, size=(80, 24)) as driver:
        await driver.see("2 more ›")
        await driver.press(*["right"] * 4)
        await driver.see("‹ 2 more", "blog / prod")

        await driver.press("down")
        await driver.see("wiki has no stack prod")
        await driver.press("enter")
        await driver.see("New stack")
        await driver.press("enter")
        await driver.planned("wiki / dev")
        await driver.press("escape")
        await see_cell(driver, "wiki", "▌+1 pending")


async def test_a_backend_that_fails_for_a_while_takes_no_plan_away(projects, workbench, monkeypatch):
    def fail(*_):
        raise StoreError("the backend is down")

    projects.add({"blog": CHAIN["blog"]})
    async with workbench(projects.folder) as driver:
        await driver.see("1 project")
        await driver.press("p")
        await see_cell(driver, "blog", "+1 pending")

        with monkeypatch.context() as patch:
            patch.setattr(LocalStore, "listing", fail)
            await grid(driver).model.read_stores(discover=True)
            await driver.see("can't be read", "the backend is down")

        await see_cell(driver, "blog", "+1 pending")


async def test_the_stack_under_the_cursor_is_planned_first(projects, workbench, runs, monkeypatch):
    monkeypatch.setattr("tui.models.grid._PREVIEWS_AT_ONCE", 1)
    projects.add(dict.fromkeys(["apps", "blog", "wiki"], runs.line))
    async with workbench(projects.folder) as driver:
        await go_to(driver, "wiki")
        await driver.press("p")

        await driver.see("3 of 3 planned stacks to update")
    assert runs.file.read_text().split()[0] == "wiki"
