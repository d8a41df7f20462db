"""From a key to an update: plan, show, confirm, apply. Nothing else in the workbench applies a plan."""

import asyncio
from collections.abc import Sequence

from rich.text import Text

from engine.api.plans import consent
from engine.model.plan import Kind, Plan, Request, Step
from tui.dialogs.confirm import ConfirmPlan, Subject
from tui.dialogs.question import NO, YES, Question
from tui.flows.context import StackContext
from tui.flows.unlocking import unlocked
from tui.models.workbench import Workbench
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.frame import backend_of, target_of
from tui.views.step_pages import all_diffs
from tui.views.summary import TITLES
from tui.views.text import literal, sections

_NOTHING_TO_DO = {
    Kind.REFRESH: "No changes: the state matches the real objects.",
    Kind.DESTROY: "There is nothing to destroy.",
    Kind.REVERT: "No changes: the object matches the state.",
    Kind.ROLLBACK: "No changes: the stack is as that update left it.",
}


async def is_writable(host: StackContext) -> bool:
    """Says why, if it isn't."""
    await host.bench.read_again()
    stored = host.bench.stored
    if host.bench.updating:
        host.say("An update is running.")
    elif stored.living_holder:
        host.say(f"The stack is locked by {stored.living_holder}.")
    elif stored.needs_recovery:
        host.say(f"An update was interrupted. {host.keys['fix']} recovers it.")
    return not (host.bench.updating or stored.living_holder or stored.needs_recovery)


async def update(host: StackContext) -> None:
    """Of what is ticked in the program's plan."""
    planner = host.bench.planner
    if not await is_writable(host):
        return
    host.show_pane("preview")
    await planner.settled()
    ticks, edition = planner.ticks, planner.edition
    if planner.failure or planner.plan is None:
        host.say("The preview failed, so there is no plan to approve.")
    elif not planner.plan.has_work and planner.plan.drift:
        host.say(
            f"There is only drift. {host.keys['tick']} on its row ticks it, so that the update undoes it."
        )
    elif not planner.plan.has_work:
        host.say("No changes: there is nothing to update.")
    elif ticks.unticked and ticks.unticked == ticks.tickable:
        host.say(
            f"Nothing is ticked. {host.keys['tick']} ticks a change, and {host.keys['tick_all']} all of them."
        )
    else:
        left_out = len(ticks.unticked)
        plan = await planner.ticked_plan()
        if await _is_sound(host, plan):
            await _confirm(host, ConfirmPlan(_subject(host.bench, edition), plan, left_out=left_out), plan)


async def propose(host: StackContext, request: Request, *, even_if_empty: bool = False) -> None:
    """A plan other than the program's. It is on screen only while it is being approved and applied."""
    bench = host.bench
    if not await is_writable(host):
        return
    host.say(f"{TITLES[request.kind]}: planning…")
    await bench.planner.idle()
    plan = await unlocked(host, lambda: bench.planner.aside(request))
    host.say("")
    if not await _is_sound(host, plan):
        return
    if not plan.has_work and not even_if_empty:
        host.say(_NOTHING_TO_DO.get(request.kind, "No changes."))
        return
    origin = host.pane_name
    bench.proposal = plan
    host.show_pane("preview")
    approved = False
    try:
        approved = await _confirm(host, ConfirmPlan(_subject(bench, bench.planner.edition), plan), plan)
    finally:
        if not approved:
            bench.proposal = None
            host.show_pane(origin)


def _subject(bench: Workbench, edition: int) -> Subject:
    """`edition` is the planner's, from when the plan was made."""

    def obstacle() -> str:
        if bench.planner.edition != edition:
            return "The plan has changed since this opened, so it can't be confirmed. Close this to see the new one."
        if bench.planner.busy:
            return "Something has changed. Checking whether the plan still holds…"
        holder = bench.stored.living_holder
        return f"The stack is now locked by {holder}." if holder else ""

    stack = bench.stack
    return Subject(
        f"{stack.project.name} / {stack.name}", stack.name, target_of(bench), backend_of(bench), obstacle
    )


async def _is_sound(host: StackContext, plan: Plan) -> bool:
    if plan.errors:
        lines = sections(all_diagnostic_lines(plan.errors), [literal("Nothing was changed.", "muted")])
        await host.ask(
            Question(f"{TITLES[plan.request.kind]}: the preview failed", lines, ["close"], classes="-danger")
        )
    return not plan.errors


async def _confirm(host: StackContext, dialog: ConfirmPlan, plan: Plan) -> bool:
    """The update runs on after the flow, so that another flow can stop it."""
    if await host.ask(dialog) != YES:
        return False
    host.tasks.start("apply", lambda: _apply(host, plan, dialog.message))
    await asyncio.sleep(0)
    return True


async def _apply(host: StackContext, plan: Plan, message: str) -> None:
    bench = host.bench

    ask_about = consent.with_answer_all(
        lambda step, offer_all: host.ask(_unseen_step(step, bench.stack.name, offer_all))
    )

    try:
        await unlocked(host, lambda: bench.apply(plan, message, ask_about))
    finally:
        bench.proposal = None
        bench.changed()
    if bench.run and bench.run.result and bench.run.result.succeeded and plan.request.kind is Kind.IMPORT:
        await _show_code(
            host, [bench.stack.declaration(plan, step) for step in plan.changes if step.record.import_id]
        )


def _unseen_step(step: Step, stack: str, offer_all: bool) -> Question:
    title = "The preview couldn't show this step. Do it?"
    why = "It depends on a value that was not known then, or that has changed. No stops the update."
    why += " All says yes to the rest too, apart from deletes and replacements." if offer_all else ""
    lines = sections([literal(why, "muted")], all_diffs([step], 0))
    typed = stack if consent.step_needs_typed_name(step) else ""
    answers = (YES, NO, consent.ALL) if offer_all else (YES, NO)
    return Question(title, lines, answers, typed=typed, why_typed="This loses stored data. ")


async def _show_code(host: StackContext, declarations: Sequence[str]) -> None:
    code = "\n".join(declarations)
    why = literal("Add this to the program. Until then the preview fails, since the resource is protected.")
    lines = sections([why], [Text.assemble("  ", literal(line, "string")) for line in code.splitlines()])
    if (
        await host.ask(Question("Imported", lines, ["copy the code", "ok"], classes="-wide"))
        == "copy the code"
    ):
        host.app.copy_to_clipboard(code)
        host.say("Copied the code.")
