"""The approval flow: plan, show, confirm, apply. Nothing else in the workbench applies a plan."""

import asyncio
from collections.abc import Sequence

from rich.text import Text

from engine.api.plans import consent
from engine.model.plan import Kind, Plan, Request, Step
from tui.dialogs.confirm import PLAN_HAS_CHANGED, ConfirmPlan, ConfirmTarget
from tui.dialogs.question import NO, YES, Question
from tui.flows.context import StackContext
from tui.flows.unlocking import with_passphrase
from tui.models.workbench import WorkbenchModel
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.frame import backend_of, target_of
from tui.views.step_pages import all_diffs
from tui.views.summary import TITLES
from tui.views.text import literal, sections

_NOTHING_TO_DO = {
    Kind.REFRESH: "No changes: the state matches the real objects.",
    Kind.DESTROY: "There is nothing to destroy.",
    Kind.REVERT: "No changes: the object matches the state.",
    Kind.ROLLBACK: "No changes: the stack already matches that update.",
}


async def is_writable(ui: StackContext) -> bool:
    """Return whether the stack can be changed. If not, tell the user why."""
    await ui.model.read_stored_state()
    stored = ui.model.stored
    if ui.model.updating:
        ui.say("An update is running.")
    elif stored.active_holder:
        ui.say(f"The stack is locked by {stored.active_holder}.")
    elif stored.needs_recovery:
        ui.say(f"An update was interrupted. {ui.keys['fix'] or '`stackdeck recover`'} recovers it.")
    return not (ui.model.updating or stored.active_holder or stored.needs_recovery)


async def update(ui: StackContext) -> None:
    """Confirm and apply the ticked changes of the program's plan."""
    planner = ui.model.planner
    if not await is_writable(ui):
        return
    ui.show_pane("preview")
    await planner.up_to_date()
    ticks, revision = planner.ticks, planner.revision
    if planner.failure or planner.plan is None:
        ui.say("The preview failed, so there is no plan to approve.")
    elif planner.plan.conditional_on and planner.plan.has_work:
        producers = ", ".join(map(str, planner.plan.conditional_on))
        ui.say(f"Update {producers} first. In the grid, {ui.keys['update']} updates them in order.")
    elif not planner.plan.has_work and planner.plan.drift:
        ui.say(f"There is only drift. {ui.keys['tick']} on its row ticks it, so that the update undoes it.")
    elif not planner.plan.has_work:
        ui.say("No changes: there is nothing to update.")
    elif ticks.unticked and ticks.unticked == ticks.tickable:
        ui.say(f"Nothing is ticked. {ui.keys['tick']} ticks a change, and {ui.keys['tick_all']} all of them.")
    else:
        left_out = len(ticks.unticked)
        plan = await planner.ticked_plan()
        if await _check_preview(ui, plan):
            await _confirm(
                ui, ConfirmPlan(_confirm_target(ui.model, revision), plan, left_out=left_out), plan
            )


async def propose(ui: StackContext, request: Request, *, even_if_empty: bool = False) -> None:
    """Plan, confirm and apply a request such as a destroy. Its plan replaces the program's on screen meanwhile."""
    model = ui.model
    if not await is_writable(ui):
        return
    ui.say(f"{TITLES[request.kind]}: planning…")
    await model.planner.idle()
    plan = await with_passphrase(ui, lambda: model.planner.preview_separately(request))
    ui.say("")
    if not await _check_preview(ui, plan):
        return
    if not plan.has_work and not even_if_empty:
        ui.say(_NOTHING_TO_DO.get(request.kind, "No changes."))
        return
    origin = ui.pane_name
    model.set_proposal(plan)
    ui.show_pane("preview")
    approved = False
    try:
        approved = await _confirm(ui, ConfirmPlan(_confirm_target(model, model.planner.revision), plan), plan)
    finally:
        if not approved:
            model.set_proposal(None)
            ui.show_pane(origin)


def _confirm_target(model: WorkbenchModel, revision: int) -> ConfirmTarget:
    """Describe the stack for the confirm dialog. `revision` is the planner's when the plan was made."""

    def blocker() -> str:
        if model.planner.revision != revision:
            return PLAN_HAS_CHANGED
        holder = model.stored.active_holder
        return f"The stack is now locked by {holder}." if holder else ""

    stack = model.stack
    return ConfirmTarget(
        f"{stack.project.name} / {stack.name}",
        stack.name,
        target_of(model),
        backend_of(model),
        blocker,
        model.events,
        is_checking=lambda: model.planner.busy,
    )


async def _check_preview(ui: StackContext, plan: Plan) -> bool:
    if plan.errors:
        lines = sections(all_diagnostic_lines(plan.errors), [literal("Nothing was changed.", "muted")])
        await ui.ask(
            Question(f"{TITLES[plan.request.kind]}: the preview failed", lines, ["close"], classes="-danger")
        )
    return not plan.errors


async def _confirm(ui: StackContext, dialog: ConfirmPlan, plan: Plan) -> bool:
    """Ask for approval and start the update. It runs outside the flow, so that another flow can stop it."""
    if await ui.ask(dialog) != YES:
        return False
    ui.tasks.start("apply", lambda: _apply(ui, plan, dialog.message))
    await asyncio.sleep(0)
    return True


async def _apply(ui: StackContext, plan: Plan, message: str) -> None:
    model = ui.model

    ask_about = consent.with_answer_all(
        lambda step, offer_all: ui.ask(unplanned_step_question(step, model.stack.name, offer_all))
    )

    try:
        await with_passphrase(ui, lambda: model.apply(plan, message, ask_about))
    finally:
        model.set_proposal(None)
    if model.run and model.run.result and model.run.result.succeeded and plan.request.kind is Kind.IMPORT:
        await _show_code(
            ui, [model.stack.declaration(plan, step) for step in plan.changes if step.record.import_id]
        )


def unplanned_step_question(step: Step, stack: str, offer_all: bool, *, place: str = "") -> Question:
    title = f"The preview couldn't show this step{place and f' of {place}'}. Do it?"
    why = "It depends on a value that was not known then, or that has changed. Answering no stops the update."
    if offer_all:
        why += " Answering all also approves later steps, except deletes and replacements."
    lines = sections([literal(why, "muted")], all_diffs([step], 0))
    danger = consent.danger_of_step(step)
    answers = (YES, NO, consent.ALL) if offer_all else (YES, NO)
    return Question(title, lines, answers, typed=stack if danger else "", why_typed=danger)


async def _show_code(ui: StackContext, declarations: Sequence[str]) -> None:
    code = "\n".join(declarations)
    why = literal("Add this to the program. Until then the preview fails, since the resource is protected.")
    lines = sections([why], [Text.assemble("  ", literal(line, "string")) for line in code.splitlines()])
    if await ui.ask(Question("Imported", lines, ["copy the code", "ok"], classes="-wide")) == "copy the code":
        ui.app.copy_to_clipboard(code)
        ui.say("Copied the code.")
