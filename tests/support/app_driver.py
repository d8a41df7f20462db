"""Drives the real app in tests: presses keys, and reads the screen as a user would."""

import asyncio
import inspect
import io
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

from rich.console import Console
from rich.segment import Segment
from textual import events

from tui.app import StackdeckApp
from tui.models.requests import OpenRequest
from tui.screens.main import MainScreen
from tui.screens.panes import PaneScreen

TIMEOUT_SECONDS = 60


async def _short_pause(_) -> None:
    await asyncio.sleep(0.002)


class AppDriver:
    def __init__(self, app: StackdeckApp, pilot) -> None:
        self.app = app
        self.pilot = pilot

    @property
    def main(self) -> MainScreen:
        return next(each for each in self.app.screen_stack if isinstance(each, MainScreen))

    @property
    def pane(self):
        return [each for each in self.app.screen_stack if isinstance(each, PaneScreen)][-1].pane

    @property
    def model(self):
        return self.main.model

    def segments(self) -> list[list[Segment]]:
        """Every line on the screen, with a dialog over what is behind it."""
        width, height = self.app.size
        console = Console(width=width, height=height, file=io.StringIO())
        behind = self.app._background_screens
        with self.app._context():
            rendered = self.app.screen._compositor.render_update(full=True, screen_stack=behind)
            return console.render_lines(rendered, console.options, pad=False)[:height]

    @property
    def lines(self) -> list[str]:
        return ["".join(each.text for each in line if not each.control) for line in self.segments()]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def style_of(self, text: str):
        return next(each.style for line in self.segments() for each in line if text in each.text)

    def row(self, name: str) -> str:
        """The first row of the list that has this word, with single spaces."""
        cells = (
            line.split("│", 1)[-1].split("││")[0].split() for line in self.lines[2:] if line.startswith("│")
        )
        return next((" ".join(words) for words in cells if name in words), "")

    @property
    def cursor_row(self) -> str:
        found = (line.split("▌", 1)[1].split("││")[0] for line in self.lines if line.startswith("│▌"))
        return " ".join(next(found, "").split())

    async def press(self, *keys: str) -> None:
        # The pilot waits until the process is idle after each key, which a real user doesn't.
        with mock.patch("textual.app.wait_for_idle", _short_pause):
            await self.pilot.press(*keys)

    def burst(self, *keys: str) -> None:
        """Send keys all at once, as over a slow connection."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def type(self, text: str) -> None:
        await self.press(*text)

    async def until(self, condition: Callable[[], object], what: str = "") -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            what = what or inspect.getsource(condition).strip()
            assert time.monotonic() < deadline, f"timed out waiting for {what}\n{self.text}"
            await asyncio.sleep(0.05)

    async def see(self, *texts: str, without: str | None = None) -> None:
        def is_there() -> bool:
            screen = self.text
            return all(text in screen for text in texts) and (without is None or without not in screen)

        await self.until(is_there, f"{texts}, without {without!r}")

    async def see_row(self, name: str, *texts: str) -> None:
        await self.until(
            lambda: (row := self.row(name)) and all(map(row.__contains__, texts)), f"{name} {texts}"
        )

    async def planned(self, *texts: str) -> None:
        """Waits for these texts, and for the preview to have ended."""
        await self.see("planned in", *texts)

    async def go_to(self, *words: str) -> None:
        """Move with the arrow keys to the first row that has these words."""
        await self.see(*words)
        await self.press("home")
        for _ in self.pane.rows.rows:
            if set(words) <= set(self.cursor_row.split()):
                return
            await self.press("down")
        raise AssertionError(f"no row has {words}\n{self.text}")

    async def open_tab(self, name: str) -> None:
        """Switch the details to the named tab."""
        await self.see(name)
        for _ in range(10):
            if self.pane.detail.page.name == name:
                return
            await self.press("]")
        raise AssertionError(f"there is no tab {name}\n{self.text}")

    async def approve(self, key: str = "u", *, typing: str = "") -> None:
        await self.press(key)
        await self.see("details     message")
        await self.press(*([*typing, "enter"] if typing else ["y"]))

    async def update(self, version: int) -> None:
        await self.approve()
        await self.planned(f"Update {version} succeeded")
        await self.until(lambda: not self.model.planner.busy and not self.model.updating)


@asynccontextmanager
async def open_app(
    folder: Path, stack: str | None = None, *, size: tuple[int, int] = (150, 40), sandbox: bool = False
) -> AsyncIterator[AppDriver]:
    app = StackdeckApp(OpenRequest(folder, stack, sandbox))
    async with app.run_test(size=size, notifications=True) as pilot:
        yield AppDriver(app, pilot)


def hold_calls(monkeypatch, owner: type, name: str) -> asyncio.Event:
    """Make each call of an async method wait until the returned event is set."""
    released, method = asyncio.Event(), getattr(owner, name)

    async def held(*arguments):
        await released.wait()
        return await method(*arguments)

    monkeypatch.setattr(owner, name, held)
    return released
