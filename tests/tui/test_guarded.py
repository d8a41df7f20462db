"""The border around a guarded stack, and the dialogs that take its name."""

from tests.tui.programs import CHAIN, PARTS

KEY = "stackdeck:guarded"
BORDER = "GUARDED · shop / dev"


def has_border(driver):
    return BORDER in driver.lines[0] and BORDER in driver.lines[-1]


async def test_the_border_is_on_every_tab_and_follows_the_file(offline_shop, workbench, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    offline_shop.write(PARTS)
    file = offline_shop.folder / "Pulumi.dev.yaml"
    async with workbench(offline_shop, size=(80, 24)) as driver:
        await driver.planned("5 to create")
        assert "GUARDED" not in driver.text

        file.write_text(f"config:\n  {KEY}: true\n")
        await driver.until(lambda: has_border(driver))
        for key, tab in enumerate(["Preview", "Resources", "Outputs", "History", "Config", "GitOps"], 1):
            await driver.press(str(key))
            await driver.see(f"[{key} {tab}")
            await driver.until(lambda: has_border(driver))

        file.write_text(f"config:\n  {KEY}: false\n")
        await driver.see("GitOps", without="GUARDED")


async def test_an_update_and_a_step_that_it_couldnt_show_take_the_name(shop, cluster, workbench):
    shop.stack.set_config(KEY, "true")
    shop.write("""
        first = k8s.core.v1.ConfigMap("first", metadata={"name": "first"})
        first.metadata["uid"].apply(lambda uid: k8s.core.v1.ConfigMap("late", metadata={"name": "late"}))
    """)
    async with workbench(shop, size=(80, 24)) as driver:
        await driver.see("2 to create")
        await driver.press("u")
        await driver.see("GUARDED · Update", "shop/dev is guarded. Type dev", without="Checking whether")
        await driver.press("y", "enter")
        await driver.see('"dev" has not been typed')
        await driver.press("backspace", *"dev", "enter")

        await driver.see("GUARDED · The preview couldn't show", "Type dev", without="loses stored data")
        await driver.press("right", "enter")
        await driver.see('"dev" has not been typed')
        assert cluster.get(shop.path("configmaps", "late")) is None
        await driver.press(*"dev", "enter")
        await driver.see("Update 1 succeeded")
    assert cluster.get(shop.path("configmaps", "late"))


async def test_a_state_edit_takes_the_name(shop, workbench):
    shop.stack.set_config(KEY, "true")
    shop.write(CHAIN)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned("no changes")
        await driver.press("2")
        await driver.see("apart")
        await driver.press("end", "P")
        await driver.see("GUARDED · Protect")
        await driver.press("y", "enter")
        await driver.see('"dev" has not been typed')
        await driver.press("backspace", *"dev", "enter")
        await driver.until(lambda: any(each.protect for each in driver.model.stored.snapshot.records))


async def test_turning_the_guard_off_takes_the_name(offline_shop, workbench):
    offline_shop.stack.set_config(KEY, "true")
    async with workbench(offline_shop) as driver:
        await driver.planned(BORDER)
        await driver.press("5")
        await driver.see(KEY)
        await driver.press("d")
        await driver.see(f"GUARDED · Remove {KEY}?", "Type dev")
        await driver.press("escape")
        await driver.see(without="Type dev")

        await driver.press("enter")
        await driver.see(f"Change {KEY}")
        await driver.press(*"false", "enter")
        await driver.see("Turn the guard off?")
        await driver.press("escape")
        await driver.see("the stack stays guarded")
        assert offline_shop.stack.is_guarded()

        await driver.press("enter")
        await driver.see("Turn the guard off?")
        await driver.press(*"dev", "enter")
        await driver.see("false", without="GUARDED")
    assert not offline_shop.stack.is_guarded()
