"""`stackdeck` without a command, and `demo`. The engine is imported late, so that the screen comes first."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from engine.model.errors import StackdeckError
from tui.cli.ahead import start_ahead_of_workbench
from tui.cli.options import common_options, invocation
from tui.cli.terminal import is_interactive, say
from tui.collector import share_arenas
from tui.signals import run_loop

if TYPE_CHECKING:
    from engine.model.plan import Plan
    from tui.app import StackdeckApp


def open_workbench(*, gitops: bool = False, saved_plan: "tuple[Plan, Path] | None" = None) -> None:
    if not has_screen():
        raise StackdeckError(
            "the workbench needs a terminal",
            hint="Without one, use `stackdeck preview` or `stackdeck up --yes`.",
        )
    from tui.app import StackdeckApp
    from tui.models.requests import OpenRequest

    options = invocation()
    request = OpenRequest(options.cwd, options.stack, options.sandbox, gitops, saved_plan)
    with running_sandbox():
        wants_demo = run_app(lambda: StackdeckApp(request))
    if wants_demo:
        enter_demo(None)
        open_workbench()


def run_app(make: "Callable[[], StackdeckApp]") -> bool:
    """Run the app to its end, and return whether the user asked for the demo."""
    # A thread that reads or renders would otherwise keep the screen waiting for 5 ms at a time.
    sys.setswitchinterval(0.001)
    share_arenas()
    with _logged(debug=invocation().debug):
        app = make()
        wants_demo = app.run() is not None
    if app.crash:
        raise app.crash
    if app.return_code and not wants_demo:
        raise click.exceptions.Exit(app.return_code)
    return wants_demo


@contextmanager
def running_sandbox() -> Iterator[Path | None]:
    """With --sandbox, run the sandbox and yield its kubeconfig. Otherwise yield None."""
    if not invocation().sandbox:
        yield None
        return
    from engine.api.project import Sandbox
    from tui.cli.opening import running

    with running(sandbox := Sandbox()):
        yield sandbox.kubeconfig


@contextmanager
def _logged(*, debug: bool) -> Iterator[None]:
    """Buffer log output until the screen has closed, so that nothing writes over it."""
    kept = io.StringIO()
    handler = logging.StreamHandler(kept) if debug else logging.NullHandler()
    logging.getLogger().addHandler(handler)
    if debug:
        for name in "engine", "tui":
            logging.getLogger(name).setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        sys.stderr.write(kept.getvalue())


def enter_demo(folder: Path | None, *, platform: bool = False) -> None:
    from engine.api.project import DEMO_STACK, prepare_demo, prepare_platform_demo

    options, prepare = invocation(), prepare_platform_demo if platform else prepare_demo
    options.cwd, options.sandbox = prepare(folder and options.cwd / folder), True
    options.stack = options.stack or DEMO_STACK


@click.command()
@click.option(
    "--dir", "folder", type=click.Path(file_okay=False, path_type=Path), help="Keep the project here."
)
@click.option("--platform", is_flag=True, help="Open the grid on three projects that read each other.")
@common_options
def demo(folder: Path | None, platform: bool) -> None:
    """Open the workbench on a WordPress project in the sandbox. It is kept from one run to the next.

    Without a terminal, print its preview, apply it and print its outputs.
    """
    enter_demo(folder, platform=platform)
    if has_screen():
        start_ahead_of_workbench()
        open_workbench()
    elif platform:
        run_loop(_headless_platform_demo())
        say(f"The projects are in {invocation().cwd}. On a terminal, this command opens the grid on them.")
    else:
        run_loop(_headless_demo())
        say(
            f"The program is {invocation().cwd / '__main__.py'}. On a terminal, this command opens the workbench on it."
        )


async def _headless_demo() -> None:
    from engine.model.plan import Request
    from tui.cli.applying import ApplyOptions, preview_and_apply
    from tui.cli.opening import working_stack

    async with working_stack() as stack:
        await preview_and_apply(stack, Request(), ApplyOptions(yes=True))


async def _headless_platform_demo() -> None:
    from engine.model.plan import Request
    from tui.cli.all_stacks import run_on_all
    from tui.cli.applying import ApplyOptions

    await run_on_all(Request(), ApplyOptions(yes=True), as_json=False, markdown=False)


def has_screen() -> bool:
    return is_interactive() and sys.stdout.isatty()
