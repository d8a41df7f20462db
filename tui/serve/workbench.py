"""The workbench of one browser tab. It talks to the server through its standard input and output."""

import asyncio
import os
import sys
from contextlib import suppress
from typing import Any

from textual.drivers.web_driver import WebDriver

from tui.app import StackdeckApp
from tui.models.requests import OpenRequest

_CHECK_SECONDS = 0.1


class ServedApp(StackdeckApp):
    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self.driver_class = _Driver

    def note_disconnect(self) -> None:
        self.tasks.start("disconnect", self._exit_after_update)

    async def _exit_after_update(self) -> None:
        """Let a running update go to its end. Nobody can answer its questions any more, which counts as "no"."""
        from tui.dialogs.dialog import Dialog
        from tui.screens.panes import PaneScreen

        try:
            while any(
                isinstance(each, PaneScreen) and each.tasks.is_running("apply") for each in self.screen_stack
            ):
                if isinstance(self.screen, Dialog):
                    self.screen.answer(None)
                await asyncio.sleep(_CHECK_SECONDS)
        finally:
            self.exit()


class _Driver(WebDriver):
    """Textual's driver, which also notices the end of its input, and outlives the server."""

    def __init__(self, app: ServedApp, **options: Any) -> None:
        super().__init__(app, **options)
        self._note_disconnect = app.note_disconnect
        self._write = self._write_all  # type: ignore[assignment]

    def _write_all(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self.fileno, data) :]

    def run_input_thread(self) -> None:
        super().run_input_thread()
        if not self.exit_event.is_set():
            self._loop.call_soon_threadsafe(self._note_disconnect)


def take_standard_streams() -> None:
    """Move the server's pipes to descriptors that no program inherits, so that none can read keys or draw."""
    vars(sys).update(__stdin__=os.fdopen(os.dup(0)), __stdout__=os.fdopen(os.dup(1), "w"))
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
