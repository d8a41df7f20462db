"""Starts the slow steps of a first plan before the command's module, and with it the engine, is imported."""

import sys
from pathlib import Path

import click

from tui.cli.options import Invocation, invocation

_COMMANDS = ("preview", "up")
# With these the command runs no program, or not that of the working folder.
_OTHER_WORK = {"-h", "--help", "--all", "--ref", "--client"}

_KNOWN_OPTIONS = click.Command(
    None,
    params=[
        click.Option(["-C", "--cwd"]),
        click.Option(["-s", "--stack"]),
        click.Option(["-m", "--message"]),
        click.Option(["--sandbox"], is_flag=True),
        click.Option(["-f", "--skip-preview"], is_flag=True),
    ],
    add_help_option=False,
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)


def start_ahead(context: click.Context, command: str, arguments: list[str]) -> None:
    """Take a first look at a command's arguments. Misreading them only wastes what was started."""
    flags = {each.partition("=")[0] for each in arguments}
    if command not in _COMMANDS or context.resilient_parsing or flags & _OTHER_WORK:
        return
    from engine.api.ahead import interpreter_started, start_deriving_key

    before = context.ensure_object(Invocation)
    after = _KNOWN_OPTIONS.make_context(command, list(arguments), resilient_parsing=True).params
    folder = Path(after["cwd"] or before.cwd)
    context.with_resource(interpreter_started(folder, dry_run=not after["skip_preview"]))
    start_deriving_key(folder, after["stack"] or before.stack, sandbox=after["sandbox"] or before.sandbox)


def start_ahead_of_workbench() -> None:
    """Start the interpreter if the workbench can open. The app starts on the key once it has painted."""
    if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not invocation().non_interactive:
        from engine.api.ahead import interpreter_started

        click.get_current_context().with_resource(interpreter_started(invocation().cwd))
