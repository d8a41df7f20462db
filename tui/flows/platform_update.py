"""The approval flow of the grid: plan a stage, confirm the stacks that belong together, and update them in order."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from engine.api.plans import consent
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.plan import Step
from engine.model.references import StackName
from engine.platform.previews import PlatformPlan, platform_plan
from tui.dialogs.confirm import PLAN_HAS_CHANGED, ConfirmTarget
from tui.dialogs.confirm_platform import ConfirmPlatform
from tui.dialogs.question import YES
from tui.flows.approving import unplanned_step_question
from tui.flows.context import GridContext
from tui.flows.guarding import apply_guard
from tui.models.events import GridChanged
from tui.models.grid import GridModel
from tui.models.grid_cell import Cell
from tui.models.platform_run import PlatformRun


async def update_in_order(ui: GridContext, name: StackName) -> None:
    model = ui.model
    # Only a program's run tells which stacks it reads, so the whole stage is planned.
    stage = [cell for cell in model.cells.values() if cell.name.stack == name.stack]
    await model.read_stores()
    await model.plan(stage, again=True)
    await model.idle(stage)
    cells = model.related(name)
    planned = _plan_of(model, cells)
    planned.require_no_cycle()
    if refusal := _refusal(ui, cells, planned):
        return ui.say(refusal)
    dialog = ConfirmPlatform(_confirm_target(model, cells), planned)
    if await ui.ask(dialog) == YES:
        model.run = PlatformRun(model.platform, planned, partial(_question_for, ui), dialog.message)
        ui.tasks.start("apply", partial(_apply, ui, model.run, cells))
        await asyncio.sleep(0)
    return None


def _plan_of(model: GridModel, cells: Sequence[Cell]) -> PlatformPlan:
    failures = {cell.name: problem for cell in cells if (problem := _problem(cell))}
    plans = {cell.name: cell.plan for cell in cells if cell.plan and cell.name not in failures}
    return platform_plan(plans, failures, model.reads)


def _problem(cell: Cell) -> Diagnostic | None:
    if obstacle := cell.overview.obstacle:
        return obstacle
    if cell.failure:
        return cell.failure.errors[0]
    return None if cell.plan else Diagnostic(Severity.ERROR, "its plan is out of date")


def _refusal(ui: GridContext, cells: Sequence[Cell], planned: PlatformPlan) -> str:
    for cell in cells:
        if cell.planner and cell.planner.ticks.unticked:
            return f"{cell.name} has unticked changes. Open it, and tick them or update it there."
    for name, plan in planned.applicable.items():
        if outside := [each for each in plan.conditional_on if each not in planned.names]:
            return f"The plan of {name} is conditional on the update of {outside[0]}. Update that first."
    if planned.changing:
        return ""
    if failed := [name for name in planned.names if planned.errors(name)]:
        return f"{failed[0]} can't be updated: {planned.errors(failed[0])[0].headline}"
    return "No changes: there is nothing to update."


def _confirm_target(model: GridModel, cells: Sequence[Cell]) -> ConfirmTarget:
    planners = {cell.planner: cell.planner.revision for cell in cells if cell.planner}
    unlocked = [cell for cell in cells if not cell.overview.active_holder]

    def blocker() -> str:
        if any(planner.revision != revision for planner, revision in planners.items()):
            return PLAN_HAS_CHANGED
        locked = next((cell for cell in unlocked if cell.overview.active_holder), None)
        return f"{locked.name} is now locked by {locked.overview.active_holder}." if locked else ""

    stage = cells[0].name.short
    backend = model.platform.backend_label(cells[0].name)
    return ConfirmTarget(
        stage,
        stage,
        "",
        backend,
        blocker,
        model.events,
        is_checking=lambda: any(each.busy for each in planners),
    )


def _question_for(ui: GridContext, name: StackName) -> Callable[[Step], Awaitable[bool]]:
    async def ask(step: Step, offer_all: bool) -> str | None:
        question = unplanned_step_question(step, name.short, offer_all, place=str(name))
        await apply_guard(question, ui.model.platform.projects[name.project].project, name.short)
        return await ui.ask(question)

    return consent.with_answer_all(ask)


async def _apply(ui: GridContext, run: PlatformRun, cells: Sequence[Cell]) -> None:
    model = ui.model
    try:
        async with AsyncExitStack() as suspensions:
            done = {
                cell.name: await suspensions.enter_async_context(cell.planner.suspended())
                for cell in cells
                if cell.planner
            }
            ui.tasks.start("update", run.update.run)
            await ui.tasks.finished("update")
            for name, each in run.stacks.items():
                done[name] |= each.done
            await model.read_stores(discover=True)
    finally:
        run.running = False
        model.events.publish(GridChanged())
