"""The events that models publish."""

import asyncio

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


async def test_the_confirm_dialog_is_blocked_only_while_a_preview_runs(offline_shop, workbench, tmp_path):
    gate = tmp_path / "wait"
    offline_shop.write(f"import os, time\nwhile os.path.exists({str(gate)!r}): time.sleep(0.02)\n{PARTS}")
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("u")
        await driver.see("details     message", without="Checking whether")

        gate.touch()
        driver.model.planner.preview_uncached()
        await driver.see("Checking whether")
        gate.unlink()
        await driver.see("details     message", without="Checking whether")

        await driver.press("y")
        await driver.see("Update 1 succeeded")
