"""Keys that arrive in one burst, before the dialog that they are meant for is on screen."""

import asyncio
import threading

import pytest
from textual import events
from textual._xterm_parser import XTermParser

from engine.api.project import OpenProject
from tests.support.app_driver import hold_calls
from tests.tui.programs import PARTS
from tui.dialogs.command_palette import commands, matching
from tui.dialogs.dialog import ask
from tui.dialogs.picker import Option, Picker
from tui.dialogs.question import NO, Question
from tui.models.planner import Planner
from tui.preferences.actions import ACTIONS
from tui.preferences.files import Preferences
from tui.screens.panes import PaneScreen
from tui.views.rows import Label


@pytest.fixture
def performed(monkeypatch):
    """The names of the actions that keys and the palette have run."""
    names = []

    def perform(screen, action, perform=PaneScreen.perform):
        names.append(action.name)
        perform(screen, action)

    monkeypatch.setattr(PaneScreen, "perform", perform)
    return names


@pytest.fixture
def slow_stack_list(monkeypatch):
    """The list of stacks is not read until this event is set."""
    allowed = threading.Event()

    def summaries(project, summaries=OpenProject.summaries):
        allowed.wait()
        return summaries(project)

    monkeypatch.setattr(OpenProject, "summaries", summaries)
    yield allowed
    allowed.set()


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("ref", "refresh"),
        ("update", "update"),
        ("up", "up"),
        ("Add a conf", "add value"),
        ("dstry", "destroy"),
    ],
)
def test_the_palette_puts_the_best_match_first(query, best):
    entries = commands(ACTIONS, Preferences().keymap, print, [], print)

    assert matching(entries, query)[0].name == best


async def test_keys_typed_ahead_reach_the_dialog_and_never_the_screen_below(
    offline_shop, workbench, performed
):
    bursts = [
        ([*":ref", "escape"], ["palette"]),
        (["ctrl+p", *"watx", "backspace", *"ch", "enter"], ["palette", "watch"]),
        ([*":zzzz", "enter", "escape"], ["palette"]),
        ([*"?rDw", "escape"], ["help"]),
        ([*"swr", "escape"], ["stacks"]),
        ([*"snprod", "escape", "escape"], ["stacks"]),
        ([*"2Iqueue", "tab", *"rD", "escape"], ["show_resources", "import"]),
        ([*"5aquorum", "escape", *"aq", "escape"], ["show_config", "add_value", "add_value"]),
        ([*":add a", "enter", *"quorum", "escape"], ["palette", "add_value"]),
        (
            [*"6:ref", "escape", *"1:ref", "escape"],
            ["show_gitops", "palette", *["show_preview"] * 2, "palette"],
        ),
    ]
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")
        for keys, actions in bursts:
            performed.clear()

            driver.burst(*keys, "3")

            await driver.until(lambda: "show_outputs" in performed, f"the end of {keys}")
            assert performed == [*actions, "show_outputs"]
            assert driver.app.screen is driver.main


async def test_the_palette_shows_what_was_typed_ahead_and_enter_runs_the_best_match(
    offline_shop, workbench, performed
):
    offline_shop.write(PARTS)
    async with workbench(offline_shop, size=(80, 24)) as driver:
        await driver.planned("beta-part")

        driver.burst(*":ref")
        await driver.see(" ref ", "▌r ", "Refresh the state from the real objects", without="Show the keys")
        assert performed == ["palette"]

        driver.burst("escape", *":ref", "enter")
        await driver.until(lambda: performed == ["palette", "palette", "refresh"])


async def test_esc_and_the_next_key_are_told_apart_in_a_terminals_bytes(offline_shop, workbench, performed):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")

        parser = XTermParser()
        # The empty string is the end of the input, so the parser doesn't wait for more of an escape sequence.
        for event in [*parser.feed(":r£f\x1b1j3"), *parser.feed("")]:
            driver.app.post_message(event)

        await driver.until(lambda: "show_outputs" in performed)
        assert performed == ["palette", "show_preview", "down", "show_outputs"]


async def test_a_form_is_filled_in_and_sent_in_one_burst(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")

        driver.burst(*"5auorum", "home", "q", "enter", *"re")
        driver.app.post_message(events.Paste("ady\nignored"))
        driver.burst("enter")
        await driver.see_row("quorum", "ready")

        driver.burst("enter", *"drained", "enter")
        await driver.until(lambda: driver.row("quorum").endswith("quorum drained"))


async def test_a_missing_value_is_typed_ahead_of_its_form(offline_shop, workbench):
    offline_shop.write('pulumi.export("tier", pulumi.Config().require("tier"))')
    async with workbench(offline_shop) as driver:
        await driver.see("The program needs")

        driver.burst("escape")
        await driver.until(lambda: not driver.main.tasks.is_running("flow"))
        driver.burst("f", *"quarry", "enter", "5")

        await driver.see_row("tier", "quarry")


async def test_keys_wait_for_a_slow_dialog_and_ctrl_c_discards_them(
    offline_shop, workbench, performed, slow_stack_list
):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        try:
            await driver.planned("beta-part")

            await driver.press(*"swr", "ctrl+c", "3")
            await driver.until(lambda: performed == ["stacks", "stop", "show_outputs"])

            await driver.press(*"snqa-west")
        finally:
            slow_stack_list.set()
        await driver.see("New stack", "qa-west")
        assert performed[3:] == ["stacks"]


@pytest.mark.parametrize("keys", [["y"], ["left", "enter"]])
async def test_keys_typed_ahead_do_not_confirm_a_plan(offline_shop, workbench, keys):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")

        driver.burst("u", *keys)
        await driver.until(lambda: isinstance(driver.app.screen, Question) and " yes " in driver.text)
        await driver.press("escape")

        await driver.until(lambda: not driver.main.tasks.is_running("flow"))
        assert driver.model.run is None


async def test_a_dialog_that_approves_ignores_keys_from_before_it_was_drawn(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")

        async def answer_to(dialog, early, late):
            asking = asyncio.ensure_future(ask(driver.app, dialog))
            await asyncio.sleep(0)
            assert driver.app.screen is dialog
            driver.burst(*early)
            await driver.see("Go on?")
            await driver.press(late)
            return await asking

        assert await answer_to(Question("Go on?", []), ["y", "left"], "enter") == NO
        picker = Picker("Go on?", [Option(Label("one"))], {"y": "write", "n": "leave"})
        assert (await answer_to(picker, ["y"], "n")).key == "n"


async def test_an_action_that_must_wait_for_another_says_so(offline_shop, workbench, monkeypatch):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")
        released = hold_calls(monkeypatch, Planner, "preview_separately")
        await driver.press("r")
        await driver.see("Refresh: planning")

        await driver.press("u")
        await driver.see("The previous action is still running")

        released.set()
        await driver.see("No changes: the state matches the real objects.")
        assert driver.app.screen is driver.main
