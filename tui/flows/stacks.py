"""Chooses, creates and removes stacks."""

import asyncio
from datetime import datetime
from typing import Any

from textual.app import App

from engine.api.project import OpenProject
from engine.api.stack import Stack
from engine.model.access import Access
from engine.model.errors import NoStackError
from engine.model.update import StackSummary
from tui.dialogs.dialog import ask
from tui.dialogs.form import Form, FormField, Values
from tui.dialogs.picker import Option, Picker
from tui.dialogs.question import YES, Question
from tui.flows.context import ScreenContext, StackContext
from tui.flows.guarding import apply_guard
from tui.models.failure import describe_failure
from tui.views.diagnostics import diagnostic_lines
from tui.views.rows import Cells, Label
from tui.views.text import ago, joined, literal, plural

_KEYS = {"enter": "open", "n": "new", "d": "remove"}


async def switch_stack(ui: StackContext) -> None:
    model = ui.model
    if model.updating:
        ui.say("An update is running.")
        return
    stack = await choose_stack(ui.app, model.project, model.stack.name)
    was_removed = model.stack.name not in await asyncio.to_thread(model.project.stack_names)
    if was_removed or (stack and stack.name != model.stack.name):
        ui.switch_to(stack)


async def choose_other_stack(ui: ScreenContext, project: OpenProject, name: str) -> str | None:
    """Let the user choose the stack to compare `name` with."""
    others = [each for each in await asyncio.to_thread(project.summaries) if each.name != name]
    if not others:
        advice = f" {ui.keys['stacks']} creates one." if project.access is Access.FULL else ""
        ui.say(f"There is no other stack to compare with.{advice}")
        return None
    title, options = f"Compare {name} with", [_option(each, None) for each in others]
    picked = await ui.ask(Picker(title, options, {"enter": "compare"}, takes_keys_typed_ahead=True))
    return others[picked.position].name if picked else None


async def preview_stack(ui: StackContext, name: str) -> None:
    """Show a new plan for `name`. Another stack is opened, but doesn't become the selected one."""
    model = ui.model
    if name == model.stack.name:
        model.reload()
        model.planner.preview_again()
        ui.show_pane("preview")
    else:
        ui.switch_to(await asyncio.to_thread(model.project.open, name))


async def choose_stack(
    app: App[Any], project: OpenProject, current: str | None, why: str = ""
) -> Stack | None:
    """Let the user open, create or remove a stack. The opened one also becomes the selected stack.

    In a browser a stack can only be opened.
    """
    may_write = project.access is Access.FULL
    keys = _KEYS if may_write else {"enter": _KEYS["enter"]}
    lines = [literal(why, "warning")] if why else []
    while True:
        summaries = await asyncio.to_thread(project.summaries)
        names = [each.name for each in summaries]
        if not summaries and not may_write:
            raise NoStackError(f"{project.project.name} has no stack")
        if not summaries:
            name = await _create(app, project, first=True)
            return await asyncio.to_thread(project.open, name) if name else None
        options = [_option(each, current) for each in summaries]
        start = names.index(current) if current in names else 0
        title = f"Stacks of {project.project.name}"
        picked = await ask(app, Picker(title, options, keys, lines, start=start, takes_keys_typed_ahead=True))
        if picked is None:
            return None
        name, lines = names[picked.position], []
        try:
            if picked.key == "d":
                await _remove(app, project, name)
            elif picked.key == "enter" or (name := await _create(app, project, first=False)):
                if may_write:
                    await asyncio.to_thread(project.select, name)
                return await asyncio.to_thread(project.open, name)
        except Exception as error:
            lines = diagnostic_lines(describe_failure(error))


def _option(summary: StackSummary, current: str | None) -> Option:
    about = [
        literal(plural(summary.resources, "resource"), "muted"),
        literal(ago(datetime.fromisoformat(summary.updated)), "muted")
        if summary.resources and summary.updated
        else None,
        literal("locked", "warning") if summary.locked else None,
    ]
    return Option(
        Label(summary.name),
        Cells(literal("● " if summary.name == current else "  ", "accent"), joined(about)),
    )


async def _create(app: App[Any], project: OpenProject, *, first: bool) -> str:
    async def submit(values: Values) -> None:
        await asyncio.to_thread(project.create_stack, values["name"].strip())

    lines = [literal(f"Its state is kept in {project.backend_url}", "muted")]
    if first:
        about = f"{project.project.name} has no stack yet. A stack is one deployment of the program."
        lines.insert(0, literal(about))
    given = await ask(
        app, Form("New stack", [FormField("name", "dev" if first else "", "staging")], lines, submit)
    )
    return given["name"].strip() if given else ""


async def _remove(app: App[Any], project: OpenProject, name: str) -> None:
    what = "state and history" if project.sandbox else "state, history and config file"
    lines = [literal(f"Its {what} are deleted. A stack that still has resources is refused.")]
    readers = await asyncio.to_thread(lambda: project.open(name).readers())
    lines += [literal(warning, "warning") for warning in readers.removal_warnings()]
    question = Question(f"Remove the stack {name}?", lines, typed=name, classes="-danger")
    await apply_guard(question, project.project, name)
    if await ask(app, question) == YES:
        await project.remove_stack(name)
