import subprocess

from tests.tui.programs import CHAIN


async def three_updates(shop):
    shop.write(f'{CHAIN}pulumi.export("size", apart.data["size"])')
    await shop.up()
    for old, new in ('"size": "2"', '"size": "3"'), ('"size": "1"', '"size": "0"'):
        shop.edit(old, new)
        await shop.up()


async def test_the_timeline_and_one_update_in_detail(shop, workbench, monkeypatch):
    monkeypatch.setenv("LOGNAME", "deployer")
    shop.write(f'{CHAIN}pulumi.export("size", 7)\npulumi.log.warn("mind the gap")')
    git = ["git", "-C", shop.folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "First"]:
        subprocess.run([*git, *command], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "--short=7", "HEAD"], text=True).strip()
    await shop.stack.apply(await shop.preview(), message="The first one")
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("4")

        await driver.see_row("update", "✓ 1 update ++++ just now", "deployer", commit, "The first one")
        await driver.see("+ 3× ConfigMap  create  apart, base, user")
        await driver.open_tab("Changes")
        await driver.see('+ create ConfigMap "base"')
        await driver.open_tab("Outputs")
        await driver.see("size: 7")
        await driver.press("]")
        await driver.see("warning: mind the gap")
        await driver.press("]")
        await driver.see("program and checks", "total")
        base, user = (next(each for each in driver.lines if f'"{name}"' in each) for name in ("base", "user"))
        assert base.index("━") < user.index("━")


async def test_any_two_updates_are_compared(shop, workbench):
    await three_updates(shop)
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("4")
        await driver.see("3 updates")

        await driver.press("space", "end", "space")

        await driver.see("From update 1 to update 3", "2 updated", "3 edits", '"1" → "0"  base', "1× output")
        await driver.open_tab("Changes")
        await driver.see('size "1" → "0"', 'size "2" → "3"', "Outputs")
        await driver.press("escape")
        await driver.see("Update 1 succeeded")


async def test_a_rollback_goes_through_the_usual_dialog(shop, cluster, workbench):
    await three_updates(shop)
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("4")
        await driver.see("3 updates")
        await driver.press("end", "R")
        await driver.see("Roll back shop / dev to update 1?", "2 to update")
        await driver.press("n")
        await driver.see("3 updates", without="Roll back shop")

        await driver.approve("R")

        await driver.planned("Update 4 succeeded", "2 to update")
        assert cluster.get(shop.path("configmaps", "apart"))["data"] == {"size": "2"}
