"""What the workbench does when something is missing or in the way."""

import asyncio
import signal
import socket
import subprocess

import pytest

from engine.api.project import OpenProject
from engine.model.errors import StoreError
from engine.state.backend import StoreStack
from tests.support.projects import PASSPHRASE, STACKDECK, Shop
from tests.tui.programs import CHAIN, PARTS, SITE


async def test_an_empty_folder_gets_a_project_and_a_first_stack(shop, tmp_path, workbench):
    (folder := tmp_path / "fresh").mkdir()
    async with workbench(folder) as driver:
        await driver.see("Welcome to Stackdeck", "kubernetes-python", "the demo")
        await driver.press("enter")
        await driver.see("New project from kubernetes-python")
        await driver.press("enter", "enter")
        await driver.see("fresh has no stack yet")
        await driver.press("enter")

        await driver.planned("fresh / dev", "to create", "Deployment")
    assert (folder / "__main__.py").exists()


async def test_a_broken_project_file_can_be_mended_without_leaving(offline_shop, workbench):
    offline_shop.edit("name: shop", "name: [shop", "Pulumi.yaml")
    async with workbench(offline_shop) as driver:
        await driver.see("The project can't be opened", "Pulumi.yaml:")

        offline_shop.edit("[shop", "shop", "Pulumi.yaml")
        await driver.press("t")

        await driver.planned("shop / dev")


async def test_stacks_are_created_switched_and_removed(shop, workbench):
    shop.write(CHAIN)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned("shop / dev", "no changes")
        await driver.press("s")
        await driver.see("Stacks of shop", "5 resources")
        await driver.press("n")
        await driver.see("New stack")
        await driver.press(*"a b", "enter")
        await driver.see("error:")
        await driver.press("ctrl+u", *"prod", "enter")
        await driver.see("shop / prod", "shop-prod")

        await driver.press("s")
        await driver.see("● prod")
        await driver.press("up", "d")
        await driver.see("Remove the stack dev?")
        await driver.press(*"dev", "enter")
        await driver.see("Stacks of shop", "error:")
        await driver.press("up", "enter")
        await driver.planned("shop / dev", "no changes")

        await driver.press("s")
        await driver.see("● dev")
        await driver.press("down", "d")
        await driver.see("Remove the stack prod?")
        await driver.press(*"prod", "enter")
        await driver.see("Stacks of shop", without=" prod ")
    assert OpenProject(shop.folder).stack_names() == ["dev"]


async def test_missing_config_is_asked_for(offline_shop, workbench):
    offline_shop.write('pulumi.ComponentResource("shop:index:Part", pulumi.Config().require("name"))')
    async with workbench(offline_shop) as driver:
        await driver.see("The program needs shop:name")
        await driver.press("escape")
        await driver.see("f set shop:name", without="The program needs")

        await driver.press("f")
        await driver.see("The program needs shop:name")
        await driver.press(*"given", "enter")

        await driver.see_row("given", "create")


async def test_the_passphrase_is_asked_for_until_it_is_right(offline_shop, workbench, monkeypatch):
    offline_shop.write('pulumi.export("key", pulumi.Config().require_secret("key"))')
    offline_shop.stack.set_config("key", "hunter2", secret=True)
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    async with workbench(offline_shop) as driver:
        await driver.see("╭─ Passphrase", "A passphrase is needed")
        await driver.press(*"no", "enter")
        await driver.see("╭─ Passphrase", "is not the one")

        await driver.press(*PASSPHRASE)
        assert PASSPHRASE not in driver.text
        await driver.press("enter")

        await driver.planned("1 to create")


async def test_a_first_secret_asks_for_a_new_passphrase_twice(offline_shop, workbench, monkeypatch):
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    offline_shop.write('pulumi.export("key", pulumi.Output.secret("hunter2"))')
    async with workbench(offline_shop) as driver:
        await driver.planned("1 to create")
        await driver.approve()
        await driver.see("New passphrase")
        await driver.press(*"one", "enter", *"onw", "enter")
        await driver.see("the two passphrases differ")

        await driver.press("backspace", "e", "enter")

        await driver.see("Update 1 succeeded")
    shown = offline_shop.run(
        "stack", "output", "key", "--show-secrets", env={"PULUMI_CONFIG_PASSPHRASE": "one"}
    )
    assert shown.stdout == "hunter2\n"


async def test_an_unreachable_cluster_is_named_and_tried_again(shop, tmp_path, workbench):
    shop.write(CHAIN)
    kubeconfig = tmp_path / "kubeconfig"
    good = kubeconfig.read_text()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"https://127.0.0.1:{closed.getsockname()[1]}"
        kubeconfig.write_text(good.replace(good.split("server: ")[1].split()[0], address))
        async with workbench(shop) as driver:
            await driver.see("preview failed", address, "p try again")

            kubeconfig.write_text(good)
            await driver.press("p")

            await driver.planned("4 to create")


@pytest.fixture
async def stuck_update(shop):
    """Another process is in an update that never gets ready."""
    shop.write(SITE.replace("nginx:1.27", "does-not-exist"))
    command = [*STACKDECK, "up", "--yes", "--skip-preview"]
    with subprocess.Popen(
        command, cwd=shop.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as other:
        await asyncio.to_thread(next, (line for line in other.stderr if b"pods ready" in line))
        yield other
        other.kill()


async def test_a_lock_names_its_holder_and_a_crash_leads_to_recovery(shop, stuck_update, workbench):
    async with workbench(shop) as driver:
        await driver.see("Locked by", f"pid {stuck_update.pid}")
        await driver.press("u")
        await driver.see("The stack is locked by")

        stuck_update.send_signal(signal.SIGKILL)
        stuck_update.wait()
        await driver.see("╭─ Recover", "web")
        await driver.press("y")

        await driver.planned("Recovered")
        await driver.see_row("web", "update")
    shop.stack.require_writable()


async def test_an_object_that_a_running_update_waits_for_has_no_last_error(stuck_update, shop, workbench):
    async with workbench(shop, size=(150, 60)) as driver:
        await driver.see("Locked by")
        await driver.press("2")
        await driver.go_to("Deployment")

        await driver.see("kubernetes:apps/v1:Deployment", "Progressing", without="last error")


async def test_recovering_a_guarded_stack_takes_its_name(shop, stuck_update, workbench):
    stuck_update.send_signal(signal.SIGKILL)
    stuck_update.wait()
    shop.stack.set_config("stackdeck:guarded", "true")
    async with workbench(shop) as driver:
        await driver.see("╭─ Recover", "web")
        await driver.press("y")
        await driver.see("GUARDED · Recover?", "Type dev")
        assert driver.model.stored.needs_recovery
        await driver.press(*"dev", "enter")
        await driver.see("Recovered")
    shop.stack.require_writable()


async def test_an_interrupted_move_is_finished_in_the_recovery_dialog(offline_shop, workbench, monkeypatch):
    def fail(*_):
        raise StoreError("the backend is down")

    offline_shop.write('pulumi.ComponentResource("shop:index:Group", "group")')
    await offline_shop.up()
    offline_shop.write("")
    project = OpenProject(offline_shop.folder)
    project.ensure_stack("other")
    with monkeypatch.context() as patch:
        patch.setattr(StoreStack, "save", fail)
        with pytest.raises(StoreError):
            await project.plan_move("dev", "other", ["urn:pulumi:dev::shop::shop:index:Group::group"]).apply()

    async with workbench(offline_shop) as driver:
        await driver.see("╭─ Recover", "A move of 1 resource from shop/dev to shop/other")
        await driver.press("y")
        await driver.planned("Recovered")
    assert [each.kind for each in project.open("other").history()] == ["state-move"]


async def test_another_persons_update_is_noticed(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")

        await asyncio.to_thread(Shop(offline_shop.folder).run, "up", "--yes")

        await driver.planned("no changes", "Update 1 succeeded")


@pytest.mark.parametrize("broken", ["preview", "apply", "history", "report"])
async def test_a_bug_behind_the_facade_is_shown_and_closes_nothing(
    offline_shop, workbench, faults, monkeypatch, broken
):
    offline_shop.write(PARTS)
    await offline_shop.up()
    offline_shop.edit("beta", "gamma")

    def fail(*arguments):
        raise RuntimeError("out of cheese")

    with monkeypatch.context() as patch:
        patch.setattr(f"engine.api.stack.Stack.{broken}", fail)
        async with workbench(offline_shop) as driver:
            if broken in ("apply", "report"):
                await driver.planned("2 to create")
                await (driver.approve() if broken == "apply" else driver.press("4"))
            await driver.see("RuntimeError: out of cheese")

            patch.undo()
            faults.clear()
            await driver.press("1", "escape", "p")
            driver.app.clear_notifications()
            await driver.see("planned in", "2 to create", without="out of cheese")
            faults.clear()
