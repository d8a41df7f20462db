"""Drift of the objects that no watch follows: those of plugins, Terraform's providers and hosts."""

import pytest

from engine.operations.live import LiveView
from tests.e2e.plugins.helpers import write
from tests.support.app_driver import hold_calls
from tests.tui.programs import SITE
from tui.models import object_reader


@pytest.fixture
def boxes(offline_shop, plugin):
    write(offline_shop, 'Box("one", name="a", size=1)\nBox("two", name="b", size=1)')
    return offline_shop


async def test_a_plugins_drift_is_read_on_request_then_reverted_or_accepted(boxes, plugin, workbench):
    await boxes.up()
    plugin.change_by_hand("a", size=5)
    (plugin.folder / "north/b").unlink()
    async with workbench(boxes, size=(140, 36)) as driver:
        await driver.planned("no changes", "2 not read")
        await driver.press("2")
        await driver.see_row("one", "not read")

        await driver.press("i")
        await driver.see_row("one", "drift in size", "1 → 5", "read at")
        await driver.see_row("two", "missing")
        await driver.press("1")
        await driver.planned("2 drifted")

        await driver.press("2")
        await driver.go_to("one")
        await driver.approve("R")
        await driver.see("Update 2 succeeded")
        assert plugin.boxes()["a"]["size"] == 1
        await driver.press("2")
        await driver.see_row("one", "●", "read at")

        await driver.see_row("two", "missing")
        await driver.go_to("two")
        await driver.approve("A")
        await driver.planned("Update 3 succeeded", "1 to create")


async def test_a_read_that_is_asked_for_before_the_live_view_has_started_is_done(
    boxes, plugin, workbench, monkeypatch
):
    may_start = hold_calls(monkeypatch, LiveView, "sync")
    await boxes.up()
    plugin.change_by_hand("a", size=5)
    async with workbench(boxes, size=(140, 36)) as driver:
        await driver.planned("no changes")
        await driver.press("2", "i")
        await driver.until(lambda: not driver.model.reader.is_reading)
        assert "nothing to read" not in driver.text

        may_start.set()
        await driver.see_row("one", "drift in size")


async def test_there_is_nothing_to_read_where_every_object_is_watched(shop, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned("no changes")
        await driver.until(lambda: driver.model.watches_everything)
        await driver.press("2", "i")
        await driver.see("there is nothing to read")


async def test_a_read_that_hangs_holds_up_no_save(boxes, plugin, workbench):
    await boxes.up()
    (plugin.folder / "block reads").touch()
    async with workbench(boxes) as driver:
        await driver.planned("no changes")
        await driver.press("2", "i")
        await driver.until(lambda: any(call.startswith("blocked") for call in plugin.calls()))

        boxes.edit('name="a", size=1', 'name="a", size=2')
        await driver.until(lambda: driver.model.planner.plan.has_changes)

        await driver.see("reading…")
        (plugin.folder / "block reads").unlink()
        await driver.see_row("one", "read at")


async def test_the_interval_is_checked_repeats_and_is_remembered(boxes, plugin, workbench, monkeypatch):
    monkeypatch.setattr(object_reader, "_SECONDS_IN_A_MINUTE", 0.05)
    await boxes.up()
    async with workbench(boxes, size=(140, 36)) as driver:
        await driver.planned()
        await driver.press("2", "E")
        await driver.see("How often?")
        await driver.press("x", "enter")
        await driver.see("give a whole number of minutes")
        await driver.press("backspace", "5", "enter")
        await driver.see_row("one", "read at")

        plugin.change_by_hand("a", size=5)
        await driver.see("1 drifted", "every 5 min")

    async with workbench(boxes, size=(140, 36)) as driver:
        await driver.planned("1 drifted")


async def test_a_file_that_was_edited_on_a_host_is_reverted(fleet, workbench):
    fleet.write('hosts.File("motd", targets="one", path=f"{HOME}/motd", content="Hello")')
    await fleet.shop.up()
    async with workbench(fleet.shop, size=(140, 36)) as driver:
        await driver.planned("no changes")
        (fleet.one.home / "motd").write_text("by hand")

        await driver.press("2", "i")
        await driver.see_row("motd@one", "drift in content")
        await driver.go_to("motd@one")
        await driver.approve("R")

        await driver.see("Update 2 succeeded")
        assert (fleet.one.home / "motd").read_text() == "Hello"
