"""Flows that restart, scale, delete a pod or start a Job: prepare, ask, run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from engine.model.action import MAX_REPLICAS, ActionRequest, PreparedAction
from engine.model.errors import LockedError, NeedsRecoveryError, StackdeckError, StackWideError
from tui.dialogs.form import Form, FormField, Values
from tui.dialogs.question import YES, Question
from tui.flows.approving import is_writable
from tui.flows.context import StackContext
from tui.flows.unlocking import with_passphrase
from tui.views.actions import action_lines, action_title, done_note
from tui.views.text import facts

# These would refuse every other action too.
_OF_THE_STACK = LockedError, NeedsRecoveryError, StackWideError


async def ask_and_run(ui: StackContext, requests: Sequence[ActionRequest]) -> None:
    """Ask one question about actions of one verb. One that is refused or fails doesn't hold up the others."""
    if not await _is_unlocked(ui):
        return
    ui.say("Checking with the cluster…")
    actions, refusals = [], []
    try:
        for request in requests:
            try:
                actions.append(await _prepare(ui, request))
            except _OF_THE_STACK:
                raise
            except StackdeckError as error:
                refusals.append(error)
    finally:
        ui.say("")
    if not actions:
        raise refusals[0]
    await _confirm_and_run(ui, actions, [each.diagnostic.message for each in refusals])


async def scale(ui: StackContext, request: ActionRequest) -> None:
    if not await _is_unlocked(ui):
        return
    action = await _prepare(ui, request)

    async def prepare(values: Values) -> None:
        nonlocal action
        action = await ui.model.stack.prepare_action(replace(request, replicas=_count(values["replicas"])))

    lines = facts([("cluster", action.target.label)])
    if await ui.ask(
        Form(f"Scale {action.label}", [FormField("replicas", str(action.replicas))], lines, prepare)
    ):
        await _confirm_and_run(ui, [action], ())


def _count(text: str) -> int:
    text = text.strip()
    if not (text.isdecimal() and len(text) <= len(str(MAX_REPLICAS))):
        raise StackdeckError(f"the replicas must be a whole number from 0 to {MAX_REPLICAS:,}")
    return int(text)


async def _is_unlocked(ui: StackContext) -> bool:
    """The engine explains another holder's lock itself."""
    if ui.model.updating:
        stop = ui.keys["stop"]
        ui.say(f"This needs the lock, which the running update holds.{f' {stop} stops it.' if stop else ''}")
        return False
    await ui.model.read_stored_state()
    return bool(ui.model.stored.active_holder) or await is_writable(ui)


async def _prepare(ui: StackContext, request: ActionRequest) -> PreparedAction:
    return await with_passphrase(ui, partial(ui.model.stack.prepare_action, request))


async def _confirm_and_run(
    ui: StackContext, actions: Sequence[PreparedAction], left_out: Sequence[str]
) -> None:
    stack, loses_data = ui.model.stack, any(each.loses_data for each in actions)
    question = Question(
        action_title(actions),
        action_lines(f"{stack.project.name} / {stack.name}", actions, left_out),
        typed=stack.name if loses_data else "",
        why_typed="This loses stored data." if loses_data else "",
        classes="-danger" if loses_data else "",
    )
    if await ui.ask(question) != YES:
        return
    done = []
    try:
        for action in actions:
            try:
                await stack.run_action(action)
            except _OF_THE_STACK:
                raise
            except StackdeckError as error:
                ui.tasks.report(error)
            else:
                done.append(action)
    finally:
        ui.model.reload()
        if done:
            ui.say(done_note(done))
