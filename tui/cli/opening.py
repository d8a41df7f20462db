"""Opens what a command works on, and closes it again."""

import asyncio
import functools
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from typing import Any, ParamSpec

from rich.progress import BarColumn, DownloadColumn, Progress, SpinnerColumn, TextColumn

from engine.api.project import OpenProject, Sandbox
from engine.api.stack import Stack
from tui.cli.keyboard import reads_cancelled
from tui.cli.options import invocation
from tui.cli.terminal import ask_passphrase, is_interactive, notices, say
from tui.signals import run_loop

P = ParamSpec("P")


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    async def then_cancel_reads(work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        finally:
            reads_cancelled.set()

    @functools.wraps(command)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        if invocation().debug:
            logging.basicConfig(level=logging.WARNING)
            logging.getLogger("engine").setLevel(logging.DEBUG)
        reads_cancelled.clear()
        run_loop(then_cancel_reads(command(*arguments, **options)))

    return run


def open_project() -> OpenProject:
    prompt = ask_passphrase if is_interactive() else None
    given = invocation()
    project = OpenProject(given.cwd, sandbox=given.sandbox, prompt=prompt)
    if given.config_file:
        project.use_config_file(given.cwd / given.config_file)
    if given.client:
        project.use_inline_program(given.client)
    return project


def open_stack() -> Stack:
    """Open the stack for a command that runs no program and contacts no cluster."""
    return open_project().open(invocation().stack)


@asynccontextmanager
async def working_stack(*, warm: bool = False, ref: str | None = None) -> AsyncIterator[Stack]:
    """Open the stack for a command that plans. With `ref`, its program and config are that Git commit's."""
    project, name = open_project(), invocation().stack
    opening = nullcontext(project.open(name)) if ref is None else project.open_at(ref, name)
    with opening as stack, running(project.sandbox):
        warming = asyncio.ensure_future(stack.warm_up() if warm else asyncio.sleep(0))
        try:
            yield stack
        finally:
            warming.cancel()
            await asyncio.gather(warming, return_exceptions=True)
            await stack.close()


@contextmanager
def running(sandbox: Sandbox | None) -> Iterator[None]:
    """Run the sandbox for the duration of the block. One that was already running is left running."""
    started = sandbox is not None and start_sandbox(sandbox, tied=True)
    try:
        yield
    finally:
        if sandbox and started:
            sandbox.stop()


def start_sandbox(sandbox: Sandbox, *, tied: bool) -> bool:
    if sandbox.status().running:
        return False
    label = TextColumn("{task.description}", markup=False)
    display = Progress(
        SpinnerColumn(), label, console=notices, transient=True, disable=not notices.is_terminal
    )
    stages, task = [""], display.add_task("Starting the sandbox", total=None)

    def advance(stage: str, done: int, total: int | None) -> None:
        display.columns = (*display.columns[:2], *((BarColumn(), DownloadColumn()) if total else ()))
        display.update(task, description=stage, completed=done, total=total or float("inf"))
        if stage not in stages and not notices.is_terminal:
            stages.append(stage)
            say(f"{stage}...")

    with display:
        return sandbox.start(advance, tied=tied)
