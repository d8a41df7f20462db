import asyncio
import functools
import inspect
import traceback
from contextlib import asynccontextmanager

import pytest

from engine.api.project import OpenProject
from engine.api.project_stacks import ProjectStacks
from engine.api.stack import Stack
from engine.model.errors import StackdeckError
from engine.platform.projects import Platform
from tests.support.app_driver import open_app
from tui.app import StackdeckApp

_ONLY_IN_MEMORY = {
    "watcher",
    "live",
    "declaration",
    "unlock",
    "forget_answers",
    "share_a_backend",
    "shared_watch",
    "backend_label",
    "using",
    "referenced",
}


@pytest.fixture
def faults(monkeypatch):
    """The test fails if the app meets a bug of its own, or calls what blocks on its event loop."""
    found = []

    def off_the_loop(method):
        @functools.wraps(method)
        def guarded(*arguments, **named):
            task = asyncio._get_running_loop() and asyncio.current_task()
            if task and not task.get_coro().__qualname__.startswith("test_"):
                found.append(f"{method.__qualname__} blocks the event loop in {task.get_name()}")
            return method(*arguments, **named)

        return guarded

    for facade in OpenProject, ProjectStacks, Stack, Platform:
        for name, method in vars(facade).items():
            blocks = inspect.isfunction(method) and not inspect.iscoroutinefunction(method)
            if blocks and not name.startswith("_") and name not in _ONLY_IN_MEMORY:
                monkeypatch.setattr(facade, name, off_the_loop(method))

    def report(app, error, report=StackdeckApp.report):
        if not isinstance(error, StackdeckError):
            found.append("".join(traceback.format_exception(error)))
        report(app, error)

    monkeypatch.setattr(StackdeckApp, "report", report)
    return found


@pytest.fixture
def workbench(faults):
    """Opens the app on a `Shop`, or on a folder."""

    @asynccontextmanager
    async def workbench(shop, stack=None, **options):
        try:
            async with open_app(getattr(shop, "folder", shop), stack, **options) as driver:
                yield driver
                assert "a bug in Stackdeck" not in driver.text
        finally:
            assert not faults, "\n".join(faults)

    return workbench
