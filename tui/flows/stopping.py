"""Ends a running update early."""

import signal
import sys

from tui.dialogs.question import NO, YES, Question
from tui.flows.context import StackContext
from tui.signals import on_signals
from tui.views.text import facts

_ABANDON = "abandon"


async def stop_update(host: StackContext, title: str = "Stop the update?") -> bool:
    run = host.bench.run
    assert run is not None
    lines = facts(
        [
            (YES, "The running steps end, and no more start."),
            (NO, "" if run.stop.is_set() else "The update goes on."),
            (
                _ABANDON,
                "Don't wait for them. A rollout goes on in the cluster. An unanswered write needs a recovery.",
            ),
        ]
    )
    answer = await host.ask(Question(title, lines, (YES, NO, _ABANDON)))
    if answer in (YES, _ABANDON):
        run.stop.set()
    if answer == _ABANDON and run.running:
        host.bench.abandon()
    return answer in (YES, _ABANDON)


async def let_running_steps_end(host: StackContext) -> None:
    """For a screen that closes during an update: after a hangup, SIGTERM or a crash."""
    run = host.bench.run
    if run is None or not host.tasks.is_running("update"):
        return
    run.stop.set()
    if not host.app.is_headless:
        print("Stopping: running steps will end. Press Ctrl+C to abandon them.", file=sys.__stderr__)
    with on_signals(host.bench.abandon, signal.SIGINT):
        await host.tasks.finished("update")


async def stop_and_quit(host: StackContext) -> None:
    async def quit_at_the_end() -> None:
        await host.tasks.finished("apply")
        host.app.exit()

    if await stop_update(host, "Stop the update, and quit?"):
        host.tasks.start("quit", quit_at_the_end)
