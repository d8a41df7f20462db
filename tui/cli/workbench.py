"""`stackdeck` without a command, and `demo`."""

import asyncio
import sys
from pathlib import Path

import click

from engine.model.errors import StackdeckError
from engine.model.plan import Request
from engine.stack import DEMO_STACK, prepare_demo
from tui.cli.applying import Manner, carry_out
from tui.cli.opening import working_stack
from tui.cli.options import common_options, invocation
from tui.cli.terminal import is_interactive, say


def open_workbench(*, demo: bool = False) -> None:
    if not _has_screen():
        raise StackdeckError(
            "the workbench needs a terminal",
            hint="Without one, use `stackdeck preview` or `stackdeck up --yes`.",
        )
    raise StackdeckError("the workbench is not built yet")


@click.command()
@click.option(
    "--dir", "folder", type=click.Path(file_okay=False, path_type=Path), help="Keep the project here."
)
@common_options
def demo(folder: Path | None) -> None:
    """Open the workbench on a WordPress project in the sandbox. It is kept from one run to the next.

    Without a terminal, print its preview, apply it and print its outputs.
    """
    options = invocation()
    options.cwd, options.sandbox = prepare_demo(folder and options.cwd / folder), True
    options.stack = options.stack or DEMO_STACK
    if _has_screen():
        open_workbench(demo=True)
    else:
        asyncio.run(_headless_demo())
        say(
            f"The program is {options.cwd / '__main__.py'}. On a terminal, this command opens the workbench on it."
        )


async def _headless_demo() -> None:
    async with working_stack() as stack:
        await carry_out(stack, Request(), Manner(yes=True))


def _has_screen() -> bool:
    return is_interactive() and sys.stdout.isatty()
