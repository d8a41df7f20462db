"""The events that models publish."""

import asyncio

import pytest

from tests.tui.programs import PARTS
from tui.models.events import EventBus, PlanChanged, PreviewEnded, PreviewStarted, StoredStateChanged


def test_a_subscriber_gets_only_its_kinds_until_it_unsubscribes():
    events, received = EventBus(), []
    unsubscribe = events.subscribe(received.append, PlanChanged, PreviewEnded)

    for kind in PreviewStarted, PlanChanged, PreviewEnded:
        events.publish(kind())
    unsubscribe()
    events.publish(PlanChanged())

    assert received == [PlanChanged(), PreviewEnded()]


async def test_a_wait_ends_at_the_first_event_after_which_its_condition_holds():
    events, ready = EventBus(), []
    waiting = asyncio.ensure_future(events.until(lambda: ready, PlanChanged))
    await asyncio.sleep(0)

    events.publish(PlanChanged())
    await asyncio.sleep(0)
    ready.append(True)
    events.publish(StoredStateChanged())
    await asyncio.sleep(0)
    assert not waiting.done()

    events.publish(PlanChanged())
    await asyncio.wait_for(waiting, 5)


async def test_a_preview_publishes_its_end_once_the_planner_is_idle(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned()
        planner, received = driver.model.planner, []
        await planner.idle()
        driver.model.events.subscribe(
            lambda event: received.append((event, planner.busy)), PreviewStarted, PlanChanged, PreviewEnded
        )

        await driver.press("p")
        await driver.until(lambda: (PreviewEnded(), False) in received)

        assert received[0] == (PreviewStarted(), True)
        assert received[-2:] == [(PlanChanged(), True), (PreviewEnded(), False)]


@pytest.fixture
def gate(offline_shop, tmp_path):
    """The program waits while this file exists."""
    gate = tmp_path / "wait"
    offline_shop.write(f"import os, time\nwhile os.path.exists({str(gate)!r}): time.sleep(0.02)\n{PARTS}")
    return gate


async def confirm_during_a_check(driver, gate, begin_check):
    await driver.planned()
    await driver.press("u")
    await driver.see("details     message")
    gate.touch()
    begin_check()
    await driver.see("Checking whether")
    await driver.press("y")
    await driver.see("Confirmed. The update starts if")
    assert driver.model.run is None


async def test_a_yes_during_a_check_counts_once_the_plan_is_found_valid(offline_shop, workbench, gate):
    async with workbench(offline_shop) as driver:
        await confirm_during_a_check(driver, gate, lambda: driver.model.planner.preview_uncached())
        gate.unlink()

        await driver.see("Update 1 succeeded")


async def test_a_yes_during_a_check_is_dropped_if_the_plan_changes(offline_shop, workbench, gate):
    program = offline_shop.folder / "__main__.py"
    edited = f"{program.read_text()}\npulumi.export('added', 1)\n"
    async with workbench(offline_shop) as driver:
        await confirm_during_a_check(driver, gate, lambda: program.write_text(edited))
        gate.unlink()

        await driver.see("The plan has changed since this opened")
        assert driver.model.run is None


async def test_a_yes_during_a_check_can_be_taken_back(offline_shop, workbench, gate):
    async with workbench(offline_shop) as driver:
        await confirm_during_a_check(driver, gate, lambda: driver.model.planner.preview_uncached())
        await driver.press("escape")
        await driver.see(without="details     message")
        gate.unlink()

        await driver.model.planner.idle()
        assert driver.model.run is None
