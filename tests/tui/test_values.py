"""The Outputs and Config tabs."""

import json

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
    async with workbench(offline_shop) as desk:
        await desk.planned()
        await desk.press("3")
        await desk.go_to("password")
        assert "swordfish" not in desk.text

        await desk.press("v")
        await desk.see("swordfish", without="opensesame")

        await desk.press("down", "up")
        await desk.see("[secret]", without="swordfish")


async def test_a_secret_is_copied_only_when_it_is_what_was_chosen(offline_shop, workbench):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    async with workbench(offline_shop) as desk:
        await desk.planned()
        await desk.press("3")
        await desk.go_to("db")
        await desk.press("y")
        assert json.loads(desk.app.clipboard) == {
            "hosts": ["one", "two"],
            "port": 5432,
            "password": "[secret]",
        }

        await desk.go_to("token")
        await desk.press("y")
        await desk.see("Copied the secret", without="opensesame")
        assert desk.app.clipboard == "opensesame"


async def test_outputs_show_what_the_pending_plan_would_change(offline_shop, workbench):
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    async with workbench(offline_shop) as desk:
        await desk.planned()
        await desk.press("3")

        offline_shop.write(
            EXPORTS.replace("5432", "6543").replace("sesame", "up") + 'pulumi.export("new", 1)'
        )

        await desk.see("3 to change")
        assert desk.row("port").endswith("port 5432 → 6543")
        assert desk.row("token") == "~ token [secret] → [secret]"
        assert desk.row("new") == "+ new 1"
        assert not desk.row("password").startswith("~")


async def test_each_edit_of_the_config_brings_a_new_plan(offline_shop, workbench):
    offline_shop.write(CONFIGURED)
    file = offline_shop.folder / "Pulumi.dev.yaml"
    file.write_text("# Keep this.\n")

    async def see_in_plan(name):
        await desk.until(lambda: name in [step.urn.name for step in desk.bench.planner.plan.steps])
        await desk.press("1")
        await desk.see_row(name, "Part")
        await desk.press("5")

    async with workbench(offline_shop) as desk:
        await desk.planned("nameless")
        await desk.press("5", "a")
        await desk.see("Add a config value")
        desk.burst(*"name", "enter", *"one", "enter")
        await desk.see("1 value", without="Add a config value")
        await see_in_plan("one")

        await desk.press("enter")
        await desk.see("Change shop:name")
        await desk.press(*"two", "enter")
        await desk.see("two", without="Change shop:name")
        await see_in_plan("two")

        await desk.press("d")
        await desk.see("Remove shop:name?")
        await desk.press("y")
        await desk.see("The stack has no config")
        await see_in_plan("nameless")
    assert file.read_text().startswith("# Keep this.\n")


async def test_a_secret_is_typed_unseen_and_stored_encrypted(offline_shop, workbench):
    offline_shop.write(CONFIGURED)
    async with workbench(offline_shop) as desk:
        await desk.planned()
        await desk.press("5", "a")
        await desk.see("Add a config value")
        await desk.press(*"key", "enter", "ctrl+s", *"hunter2")
        await desk.see("secret: yes", "•••••••", without="hunter2")
        await desk.press("enter")
        await desk.see_row("key", "[secret]")
        await desk.press("v")
        await desk.see("hunter2")

    assert "hunter2" not in (offline_shop.folder / "Pulumi.dev.yaml").read_text()


async def test_a_refused_key_keeps_what_was_typed(offline_shop, workbench):
    async with workbench(offline_shop) as desk:
        await desk.planned()
        await desk.press("5", "a")
        await desk.see("Add a config value")

        await desk.press(*"a[", "enter", *"precious", "enter")

        await desk.see("error:", "precious", "Add a config value")
