"""Keeps Python's warm parent from one test to the next, because a new one takes a second to load the SDKs.

The workbench and `RunnerPool` also use one parent for many runs and projects: each run is a new child, with its own
folder and variables. A parent is lent to one runner at a time, and is kept only if its last child has ended.
It belongs to an event loop, so that loop has a thread here, and outlives the tests' loops.

A command in a process of its own starts its own parent. So do the tests in tests/programs, which are about that.
"""

import asyncio
import os
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from engine.model.errors import StackdeckError
from engine.programs.python.warm_parent import WarmParent

_WITH_THEIR_OWN = Path(__file__).parents[1] / "programs"
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "TMPDIR", "GRPC_")


def _start_up_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}


class Lender:
    def __init__(self) -> None:
        self._start, self._variables = WarmParent.start, _start_up_variables()
        self._idle: list[WarmParent] = []
        self._lent: set[WarmParent] = set()
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="warm parents", daemon=True)
        self._thread.start()

    async def start(self, python: Path, project: str) -> "WarmParent | Loan":
        """Stands in for `WarmParent.start`."""
        if python != Path(sys.executable) or _start_up_variables() != self._variables:
            return await self._start(python, project)
        return Loan(self, await self.on_loop(self._take(python, project)))

    async def on_loop(self, coroutine):
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self.loop))

    async def _take(self, python: Path, project: str) -> WarmParent:
        while self._idle and not self._idle[-1].usable:
            await self._idle.pop().close()
        parent = self._idle.pop() if self._idle else await self._start(python, project)
        self._lent.add(parent)
        return parent

    async def take_back(self, parent: WarmParent, *, keep: bool) -> None:
        if parent in self._lent:
            self._lent.remove(parent)
            if keep:
                self._idle.append(parent)
            else:
                await parent.close()

    def end_loans(self) -> None:
        """End the parents that a test has not given back."""
        for parent in list(self._lent):
            asyncio.run_coroutine_threadsafe(self.take_back(parent, keep=False), self.loop).result()

    def close(self) -> None:
        while self._idle:
            self._lent.add(self._idle.pop())
        self.end_loans()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


class Loan:
    """A `WarmParent` that any event loop can use."""

    def __init__(self, lender: Lender, parent: WarmParent) -> None:
        self._lender, self._parent = lender, parent
        self._has_child = self._has_ended = False
        self.python = parent.python

    @property
    def usable(self) -> bool:
        return not self._has_ended and self._parent.usable

    async def fork(self, *arguments, **named) -> int:
        if self._has_ended:
            raise StackdeckError("the warm parent was closed")
        self._has_child = True
        return await self._lender.on_loop(self._parent.fork(*arguments, **named))

    async def wait(self) -> int:
        status = await self._lender.on_loop(self._parent.wait())
        self._has_child = False
        return status

    def preload(self, *arguments) -> None:
        if not self._has_ended:
            self._lender.loop.call_soon_threadsafe(self._parent.preload, *arguments)

    async def close(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            await self._lender.on_loop(self._lender.take_back(self._parent, keep=not self._has_child))


@pytest.fixture(scope="session")
def parent_lender():
    lender = Lender()
    yield lender
    lender.close()


@pytest.fixture(autouse=True)
def warm_parents(request, parent_lender, monkeypatch):
    if not request.path.is_relative_to(_WITH_THEIR_OWN):
        monkeypatch.setattr(WarmParent, "start", parent_lender.start)
        monkeypatch.setattr("engine.api.ahead.started_ahead", lambda *_, **__: nullcontext())
    yield
    parent_lender.end_loans()
