"""Flows that resolve what blocks a plan: a missing passphrase or config value, a lock, an interrupted update."""

import asyncio

from engine.model.errors import PassphraseError
from tui.dialogs.question import YES, Question
from tui.dialogs.recovery import RecoveryReview
from tui.flows.config import ask_for_missing
from tui.flows.context import StackContext
from tui.flows.guarding import passes_guard
from tui.flows.unlocking import ask_passphrase, with_passphrase
from tui.models.workbench import WorkbenchModel
from tui.views.text import literal


async def fix(ui: StackContext) -> None:
    model, failure = ui.model, ui.model.planner.failure
    if model.updating:
        ui.say("An update is running.")
    elif model.stored.active_holder:
        await _remove_lock(ui)
    elif failure and isinstance(failure.cause, PassphraseError):
        if await ask_passphrase(ui, failure.cause):
            model.planner.preview_again()
    elif model.stored.needs_recovery:
        await _recover(ui)
    elif failure and failure.missing_config:
        await ask_for_missing(ui, failure.missing_config)
    else:
        ui.say("Nothing is missing, locked or interrupted.")


class FixPrompter:
    """Starts `fix` automatically, but only once for each problem, since the user may have dismissed it."""

    def __init__(self, ui: StackContext) -> None:
        self._ui = ui
        self._asked: set[object] = set()

    def consider(self) -> None:
        ui = self._ui
        question = None if "fix" in ui.keys.hidden else _open_question(ui.model)
        is_free = not ui.tasks.is_running("flow") and ui.is_active and not ui.model.planner.busy
        if question and question not in self._asked and is_free:
            self._asked.add(question)
            ui.begin(fix)


def _open_question(model: WorkbenchModel) -> object:
    failure = model.planner.failure
    if model.updating or model.stored.active_holder or not model.planner.revision:
        return None
    if failure and isinstance(failure.cause, PassphraseError):
        return "passphrase", model.passphrases_tried
    if model.stored.needs_recovery:
        return "recovery", len(model.stored.updates)
    return failure and failure.missing_config and ("config", failure.missing_config.missing_config)


async def _remove_lock(ui: StackContext) -> None:
    stack = ui.model.stack
    lines = [
        *(literal(f"Locked by {holder}.") for holder in ui.model.stored.holders),
        literal("If it is still held, Stackdeck stops at its next write, but Pulumi doesn't.", "muted"),
    ]
    if await ui.ask(Question("Remove the lock?", lines, typed=stack.name, classes="-danger")) == YES:
        ui.hold_keys()
        await asyncio.to_thread(stack.cancel)
        await ui.model.read_stored_state()


async def _recover(ui: StackContext) -> None:
    stack = ui.model.stack
    ui.say("Looking up the interrupted operations…")
    review = RecoveryReview(await with_passphrase(ui, stack.examine))
    ui.say("")
    lines = [literal("What the interrupted update did is written to the state, with your decisions.")]
    if await ui.ask(review) and await passes_guard(ui, "Recover?", lines):
        undecided = await with_passphrase(ui, lambda: stack.recover(review.choices))
        ui.say(
            "Some objects are still undecided."
            if undecided
            else "Recovered. The plan shows the remaining changes."
        )
    await ui.model.read_stored_state()
