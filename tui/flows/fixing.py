"""Removes what stands in the way of a plan: a missing passphrase or value, a lock, an interrupted update."""

import asyncio

from engine.model.errors import PassphraseError
from tui.dialogs.question import YES, Question
from tui.dialogs.recovery import RecoveryReview
from tui.flows.config import ask_for_missing
from tui.flows.context import StackContext
from tui.flows.unlocking import ask_passphrase, unlocked
from tui.models.workbench import Workbench
from tui.views.text import literal


async def fix(host: StackContext) -> None:
    bench, failure = host.bench, host.bench.planner.failure
    if bench.updating:
        host.say("An update is running.")
    elif bench.stored.living_holder:
        await _remove_lock(host)
    elif failure and isinstance(failure.cause, PassphraseError):
        if await ask_passphrase(host, failure.cause):
            bench.planner.preview_again()
    elif bench.stored.needs_recovery:
        await _recover(host)
    elif failure and failure.missing_config:
        await ask_for_missing(host, failure.missing_config)
    else:
        host.say("Nothing is missing, locked or interrupted.")


class Prompter:
    """Starts `fix` unasked, but once only for each question: the answer may have been "not now"."""

    def __init__(self, host: StackContext) -> None:
        self._host = host
        self._asked: set[object] = set()

    def consider(self) -> None:
        host = self._host
        question = _open_question(host.bench)
        is_free = not host.tasks.is_running("flow") and host.is_active and not host.bench.planner.busy
        if question and question not in self._asked and is_free:
            self._asked.add(question)
            host.begin(fix)


def _open_question(bench: Workbench) -> object:
    failure = bench.planner.failure
    if bench.updating or bench.stored.living_holder or not bench.planner.edition:
        return None
    if failure and isinstance(failure.cause, PassphraseError):
        return "passphrase", bench.passphrases_tried
    if bench.stored.needs_recovery:
        return "recovery", len(bench.stored.updates)
    return failure and failure.missing_config and ("config", failure.missing_config.missing_config)


async def _remove_lock(host: StackContext) -> None:
    stack = host.bench.stack
    lines = [
        *(literal(f"Locked by {holder}.") for holder in host.bench.stored.holders),
        literal("A Stackdeck that still holds it stops at its next write. A Pulumi doesn't.", "muted"),
    ]
    if await host.ask(Question("Remove the lock?", lines, typed=stack.name, classes="-danger")) == YES:
        await asyncio.to_thread(stack.cancel)
        await host.bench.read_again()


async def _recover(host: StackContext) -> None:
    stack = host.bench.stack
    host.say("Looking up what the update left…")
    review = RecoveryReview(await unlocked(host, stack.examine))
    host.say("")
    if await host.ask(review):
        undecided = await unlocked(host, lambda: stack.recover(review.choices))
        host.say(
            "Some objects are still undecided." if undecided else "Recovered. The plan goes on from here."
        )
    await host.bench.read_again()
