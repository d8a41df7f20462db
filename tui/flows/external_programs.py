"""Runs an editor or a shell in the terminal. Previews and updates continue meanwhile."""

import asyncio
import os
import shlex
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from engine.model.access import Access
from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.live import LiveObject
from tui.flows.context import StackContext

_GOTO_EDITORS = ("code", "code-insiders", "codium", "cursor")
_COLON_EDITORS = ("subl", "zed", "hx", "helix")
_LINE_FLAG_EDITORS = ("idea", "pycharm", "kate")
# If a command fails within 5 s, wait for Enter: switching back to the app's screen would hide its error.
_PAUSE_AFTER_FAILURE = (
    'start=$(date +%s); "$@" && exit; status=$?; [ $(($(date +%s) - start)) -gt 5 ] && exit; '
)
_PAUSE_AFTER_FAILURE += 'printf "\\nPress Enter to go back. "; read -r line; exit $status'


def editor_command(path: Path, line: int | None) -> list[str]:
    chosen = (
        os.environ.get("VISUAL") or os.environ.get("EDITOR") or next(filter(shutil.which, ("nano", "vi")), "")
    )
    try:
        words = shlex.split(chosen)
    except ValueError:
        words = [chosen]
    if not words or not shutil.which(words[0]):
        raise StackdeckError(
            f"the editor {words[0]} was not found" if words else "no editor was found",
            hint="Set $EDITOR to one.",
        )
    name = Path(words[0]).name
    if line is None:
        return [*words, str(path)]
    if name in _GOTO_EDITORS:
        return [*words, "--goto", f"{path}:{line}"]
    if name in _COLON_EDITORS:
        return [*words, f"{path}:{line}"]
    return [*words, *(["--line", str(line)] if name in _LINE_FLAG_EDITORS else [f"+{line}"]), str(path)]


async def open_editor(ui: StackContext, location: Location) -> None:
    ui.model.stack.access.require(Access.FULL)
    path = ui.model.stack.project.root / location.path
    await _run_in_terminal(ui, await asyncio.to_thread(editor_command, path, location.line))


async def open_shell(ui: StackContext, pod: LiveObject, container: str) -> None:
    with ui.model.live.shell(pod.key, container) as command:
        await _run_in_terminal(ui, command)


async def _run_in_terminal(ui: StackContext, command: Sequence[str]) -> None:
    # Ctrl+C is meant for the child, but reaches this process too.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    failure: BaseException | None = None
    try:
        # Textual resumes only if the block ends without raising.
        with ui.app.batch_update(), ui.app.suspend():
            try:
                child = await asyncio.create_subprocess_exec("sh", "-c", _PAUSE_AFTER_FAILURE, "sh", *command)
                await child.wait()
            except BaseException as error:
                failure = error
    finally:
        signal.signal(signal.SIGINT, previous)
    ui.app.screen.refresh(layout=True)
    if failure:
        raise failure
