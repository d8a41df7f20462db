"""The screen that compares two stacks."""

import pytest

from engine.api.project import OpenProject
from tui.preferences.compare_actions import COMPARE_ACTIONS
from tui.preferences.keys import Keymap
from tui.views.help import help_lines

PROGRAM = 'pulumi.export("size", pulumi.Config().get("size"))'
SOURCE = "config:\n  shop:note: '[bold]hi[/]'\n  shop:size: small\n"
TARGET = "# Production\nconfig:\n  shop:size: large  # since May\n"


@pytest.fixture
def files(offline_shop):
    """The config files of dev and prod."""
    offline_shop.write(PROGRAM)
    OpenProject(offline_shop.folder).ensure_stack("prod")
    source, target = (offline_shop.folder / f"Pulumi.{name}.yaml" for name in ("dev", "prod"))
    source.write_text(SOURCE)
    target.write_text(TARGET)
    return source, target


async def open_comparison(driver, *texts):
    await driver.press("=")
    await driver.see("Compare dev with", "prod")
    await driver.press("enter")
    await driver.see("shop / dev → prod", *texts, without="Comparing…")


async def tick(driver, name):
    await driver.press("/", *name, "enter")
    await driver.until(lambda: name in driver.cursor_row)
    await driver.press("space")
    await driver.see("1 ticked")


async def test_ticked_values_are_copied_after_a_question_and_the_target_is_planned(
    offline_shop, files, workbench
):
    async with workbench(offline_shop, "dev", size=(80, 24)) as driver:
        await driver.planned()
        await open_comparison(driver, "small → large", "[bold]hi[/]", "prod is not deployed")
        await driver.press("u")
        await driver.see("Tick the config values to copy")

        await tick(driver, "size")
        await driver.press("u")
        await driver.see("Copy 1 config value from dev to prod?", "becomes small, was large")
        await driver.press("enter")
        await driver.see("1 ticked", without="Copy 1 config value")
        assert files[1].read_text() == TARGET

        files[0].write_text(SOURCE.replace("small", "medium"))
        await driver.press("u")
        await driver.see("becomes medium, was large")
        await driver.press("y")
        await driver.planned("shop / prod", "medium")

    assert files[1].read_text() == TARGET.replace("large", "medium")
    assert OpenProject(offline_shop.folder).selected() == "dev"


async def test_a_copy_that_turns_the_targets_guard_off_takes_its_name(offline_shop, files, workbench):
    files[1].write_text(guarded := f"{TARGET}  stackdeck:guarded: 'true'\n")
    async with workbench(offline_shop, "dev") as driver:
        await driver.planned()
        await open_comparison(driver, "stackdeck:guarded")
        await driver.press("a", "u")
        await driver.see("Copy 3 config values", "shop/prod is guarded")
        await driver.press("y", "enter")
        assert files[1].read_text() == guarded

        await driver.press("backspace", *"prod", "enter")
        await driver.planned("shop / prod")

    assert "guarded" not in files[1].read_text()


async def test_after_a_swap_the_open_stack_gets_the_values_and_is_planned_again(
    offline_shop, files, workbench
):
    async with workbench(offline_shop, "dev") as driver:
        await driver.planned("small")
        await driver.press("w")
        await open_comparison(driver, "small → large")
        await driver.press("a")
        await driver.see("2 ticked")
        await driver.press("s")
        await driver.see("shop / prod → dev", "large → small", without="2 ticked")

        await driver.press("a", "u")
        await driver.see("Copy 2 config values from prod to dev?", "is removed")
        await driver.press("y")
        await driver.see("1 Preview", "shop / dev", "large", without="small")

    assert files[0].read_text() == "config:\n  shop:size: large\n"
    assert files[1].read_text() == TARGET


async def test_secrets_are_compared_once_the_passphrase_is_given_and_are_never_shown(
    offline_shop, files, workbench, planted, monkeypatch
):
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "open")
    OpenProject(offline_shop.folder).open("prod").set_config("token", planted.new(), secret=True)
    files[0].write_text(f"{SOURCE}  shop:token: for-tests\n")
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    async with workbench(offline_shop, "dev") as driver:
        await driver.planned()
        await open_comparison(
            driver, "[secret] not compared", "1 secret can't be compared without the passphrase or key"
        )

        await driver.press("f")
        await driver.see("A passphrase is needed")
        await driver.press(*"open", "enter")
        await driver.see("[secret] differs", without="not compared")
        await driver.press("Y")
        await driver.see("Copied the comparison as Markdown")
        assert "[secret] differs" in driver.app.clipboard
        planted.saw("the screen or the clipboard", driver.text + driver.app.clipboard)

        await tick(driver, "token")
        await driver.press("u")
        await driver.see("becomes the plain value of dev, and stays a secret")
        planted.saw("the question", driver.text)


async def test_a_passphrase_that_is_entered_for_a_comparison_unlocks_the_preview(
    offline_shop, files, workbench, monkeypatch
):
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "open")
    for stack in "dev", "prod":
        OpenProject(offline_shop.folder).open(stack).set_config("token", "one-token", secret=True)
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    async with workbench(offline_shop, "dev") as driver:
        await driver.see("It is kept in memory")
        await driver.press("escape")
        await driver.until(lambda: not driver.main.tasks.is_running("flow"))
        await open_comparison(driver, "[secret] not compared")

        await driver.press("f")
        await driver.see("It is kept in memory")
        await driver.press(*"open", "enter")
        await driver.see("[secret] same")
        await driver.press("escape")

        await driver.planned("small")


async def test_a_file_that_cannot_be_read_is_reported_and_can_be_read_again(offline_shop, files, workbench):
    files[1].write_text("config: [")
    async with workbench(offline_shop, "dev") as driver:
        await driver.planned()
        await open_comparison(driver, "Pulumi.prod.yaml")

        files[1].write_text(TARGET)
        await driver.press("p")
        await driver.see("small → large", without="Pulumi.prod.yaml")

        await driver.press("escape")
        await driver.planned("1 Preview", "shop / dev")


async def test_a_project_with_one_stack_has_nothing_to_compare(offline_shop, workbench):
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("=")
        await driver.see("There is no other stack to compare with")


@pytest.mark.parametrize("width", [80, 120])
def test_the_help_lists_every_action_in_one_column_or_two(width):
    shown = "\n".join(line.plain for line in help_lines(Keymap(), "compare", width, COMPARE_ACTIONS))

    assert [each.name for each in COMPARE_ACTIONS if each.help[:30] not in shown] == []
