"""The Outputs and Config tabs."""

import json

from tests.support.app_driver import hold_calls
from tui.models.workbench import WorkbenchModel

EXPORTS = """
pulumi.export("db", {"hosts": ["one", "two"], "port": 5432, "password": pulumi.Output.secret("sword" + "fish")})
pulumi.export("token", pulumi.Output.secret("open" + "sesame"))
"""

CONFIGURED = """
config = pulumi.Config()
pulumi.ComponentResource("shop:index:Part", config.get("name") or "nameless")
pulumi.export("key", config.get_secret("key"))
"""


async def test_one_secret_is_revealed_on_request_and_only_while_the_cursor_is_on_it(offline_shop, workbench):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("3")
        await driver.go_to("password")
        assert "swordfish" not in driver.text

        await driver.press("v")
        await driver.see("swordfish", without="opensesame")

        await driver.press("down", "up")
        await driver.see("[secret]", without="swordfish")


async def test_a_revealed_secret_is_hidden_when_an_update_changes_it(offline_shop, workbench):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("3")
        await driver.go_to("token")
        await driver.press("v")
        await driver.see("opensesame")

        offline_shop.edit('"sesame"', '"barley"')
        await offline_shop.up()

        await driver.see("Update 2 succeeded", without="opensesame")


async def test_outputs_are_not_shown_as_new_before_the_state_is_read(offline_shop, workbench, monkeypatch):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    may_read = hold_calls(monkeypatch, WorkbenchModel, "read_stored_state")
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("3")
        await driver.see("v reveal")
        assert not driver.row("token")
        assert "has no outputs" not in driver.text

        may_read.set()
        await driver.see_row("token", "[secret]")
        assert driver.row("token") == "token [secret]"


async def test_a_secret_is_copied_only_when_it_is_what_was_chosen(offline_shop, workbench):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("3")
        await driver.go_to("db")
        await driver.press("y")
        assert json.loads(driver.app.clipboard) == {
            "hosts": ["one", "two"],
            "port": 5432,
            "password": "[secret]",
        }

        await driver.go_to("token")
        await driver.press("y")
        await driver.see("Copied the secret", without="opensesame")
        assert driver.app.clipboard == "opensesame"


async def test_outputs_show_what_the_pending_plan_would_change(offline_shop, workbench):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("3")
        await driver.see_row("port", "5432")

        offline_shop.write(
            EXPORTS.replace("5432", "6543").replace("sesame", "up") + 'pulumi.export("new", 1)'
        )

        await driver.see("3 to change")
        assert driver.row("port").endswith("port 5432 → 6543")
        assert driver.row("token") == "~ token [secret] → [secret]"
        assert driver.row("new") == "+ new 1"
        assert not driver.row("password").startswith("~")


async def test_each_edit_of_the_config_brings_a_new_plan(offline_shop, workbench):
    offline_shop.write(CONFIGURED)
    file = offline_shop.folder / "Pulumi.dev.yaml"
    file.write_text("# Keep this.\n")

    async def see_in_plan(name):
        await driver.until(lambda: name in [step.urn.name for step in driver.model.planner.plan.steps])
        await driver.press("1")
        await driver.see_row(name, "Part")
        await driver.press("5")

    async with workbench(offline_shop) as driver:
        await driver.planned("nameless")
        await driver.press("5", "a")
        await driver.see("Add a config value")
        driver.burst(*"name", "enter", *"one", "enter")
        await driver.see("1 value", without="Add a config value")
        await see_in_plan("one")

        await driver.press("enter")
        await driver.see("Change shop:name")
        await driver.press(*"two", "enter")
        await driver.see("two", without="Change shop:name")
        await see_in_plan("two")

        await driver.press("d")
        await driver.see("Remove shop:name?")
        await driver.press("y")
        await driver.see("The stack has no config")
        await see_in_plan("nameless")
    assert file.read_text().startswith("# Keep this.\n")


async def test_a_secret_is_typed_unseen_and_stored_encrypted(offline_shop, workbench):
    offline_shop.write(CONFIGURED)
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("5", "a")
        await driver.see("Add a config value")
        await driver.press(*"key", "enter", "ctrl+s", *"hunter2")
        await driver.see("secret: yes", "•••••••", without="hunter2")
        await driver.press("enter")
        await driver.see_row("key", "[secret]")
        await driver.press("v")
        await driver.see("hunter2")

    assert "hunter2" not in (offline_shop.folder / "Pulumi.dev.yaml").read_text()


async def test_a_refused_key_keeps_what_was_typed(offline_shop, workbench):
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("5", "a")
        await driver.see("Add a config value")

        await driver.press(*"a[", "enter", *"precious", "enter")

        await driver.see("error:", "precious", "Add a config value")


async def test_json_in_a_string_is_laid_out_and_copied_as_it_is(offline_shop, workbench):
    policy = '{"version":"2012-10-17","rules":[{"effect":"allow","port":5432}]}'
    offline_shop.write(f"pulumi.export('policy', {policy!r})")
    await offline_shop.up()
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("3")
        await driver.see_row("policy", "JSON, 2 keys")
        await driver.see('      "effect": "allow",', without='"rules":[')

        await driver.press("y")
        assert driver.app.clipboard == policy

        await driver.press("/", *"5432", "enter")
        await driver.see_row("policy", "JSON")

        offline_shop.edit("allow", "deny")
        await driver.see("1 to change", '"effect": "deny",', without='"rules":[')
