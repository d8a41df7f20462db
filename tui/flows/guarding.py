"""Makes the workbench's questions take the name of a guarded stack.

`MainScreen.ask` passes every dialog through `apply_guard`, so a flow that asks for a "yes" needs no code for it.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from rich.text import Text

from engine.api.project import Project, guard_reason
from tui.dialogs.dialog import Dialog
from tui.dialogs.question import YES, Question
from tui.flows.context import StackContext


async def apply_guard(dialog: Dialog[Any], project: Project, stack: str) -> None:
    """Make an approval take the stack's name if the config file, as it is now, guards the stack."""
    if not (isinstance(dialog, Question) and dialog.is_approval):
        return
    if reason := await asyncio.to_thread(guard_reason, project, stack):
        dialog.guard(stack, reason)


async def passes_guard(ui: StackContext, title: str, lines: Sequence[Text]) -> bool:
    """Ask a question only if the stack is guarded, and return whether to go on."""
    if not await asyncio.to_thread(ui.model.stack.guard_reason):
        return True
    return await ui.ask(Question(title, lines)) == YES
