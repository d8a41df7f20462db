"""Ends a running update early."""

import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol

from tui.dialogs.question import NO, YES, Question
from tui.flows.context import ScreenContext
from tui.models.workbench import WorkbenchModel
from tui.signals import on_signals
from tui.views.text import facts

if TYPE_CHECKING:
    from tui.models.grid import GridModel

_ABANDON = "abandon"


class UpdatingContext(ScreenContext, Protocol):
    """A screen that can run an update. Its task is called "update", inside one called "apply"."""

    @property
    def model(self) -> "WorkbenchModel | GridModel": ...

    def begin(self, flow: Callable[[Any], Awaitable[object]]) -> None: ...


def stop(ui: UpdatingContext) -> None:
    """Offer to stop the running update, or else cancel the running flow."""
    if ui.model.updating:
        ui.begin(_stop_update)
    elif ui.tasks.is_running("flow"):
        ui.tasks.cancel("flow")
    else:
        ui.say(f"No update is running. {ui.keys['quit']} quits.")


def quit_app(ui: UpdatingContext) -> None:
    if ui.model.updating:
        ui.begin(_stop_and_quit)
    else:
        ui.app.exit()


async def _stop_update(ui: UpdatingContext, title: str = "Stop the update?") -> bool:
    run = ui.model.run
    assert run is not None
    lines = facts(
        [
            (YES, "The running steps end, and no more start."),
            (NO, "" if run.stop.is_set() else "The update continues."),
            (
                _ABANDON,
                "Don't wait for them. A rollout continues in the cluster. An unfinished write needs recovery.",
            ),
        ]
    )
    answer = await ui.ask(Question(title, lines, (YES, NO, _ABANDON), is_approval=False))
    if answer in (YES, _ABANDON):
        run.stop.set()
    if answer == _ABANDON and run.running:
        ui.model.abandon()
    return answer in (YES, _ABANDON)


async def let_running_steps_end(ui: UpdatingContext) -> None:
    """Wait for the running steps when the screen closes during an update: after a hangup, SIGTERM or a crash."""
    run = ui.model.run
    if run is None or not ui.tasks.is_running("update"):
        return
    run.stop.set()
    if not ui.app.is_headless:
        print("Stopping: running steps will end. Press Ctrl+C to abandon them.", file=sys.__stderr__)
    with on_signals(ui.model.abandon, signal.SIGINT):
        await ui.tasks.finished("update")


async def _stop_and_quit(ui: UpdatingContext) -> None:
    async def quit_at_the_end() -> None:
        await ui.tasks.finished("apply")
        ui.app.exit()

    if await _stop_update(ui, "Stop the update, and quit?"):
        ui.tasks.start("quit", quit_at_the_end)
