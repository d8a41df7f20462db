"""Shows the update, the person and the commit that last changed a property."""

import asyncio

from engine.model.paths import NamedPath, format_path
from engine.model.plan import Plan
from engine.model.urn import Urn
from tui.dialogs.question import Question
from tui.flows.context import StackContext
from tui.views.git import origin_lines
from tui.views.text import literal, sections


async def show_last_change(ui: StackContext, urn: Urn, path: NamedPath, plan: Plan | None) -> None:
    origin = await asyncio.to_thread(ui.model.stack.last_change, urn, path, plan)
    lines = (
        origin_lines(origin) if origin else sections([literal(format_path(path), "key")], origin_lines(None))
    )
    await ui.ask(
        Question(f"The last change of this property of {urn.label}", lines, ["close"], classes="-wide")
    )
