"""The options that every command takes, before or after its name. Light enough for `--help`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Invocation:
    cwd: Path = field(default_factory=Path)
    stack: str | None = None
    sandbox: bool = False
    non_interactive: bool = False
    debug: bool = False
    found_changes: bool = False
    """Set by `preview --detailed-exitcode`."""
    as_pulumi: bool = False
    """The command came through the shim."""
    config: tuple[str, ...] = ()
    config_path: bool = False
    config_file: Path | None = None
    event_log: str = ""
    client: str = ""
    exec_kind: str = ""
    exec_agent: str = ""
    continue_on_error: bool = False
    use_color: Callable[[str], None] = lambda when: None
    """Applies `--color`. The consoles are too heavy to import here."""


def invocation() -> Invocation:
    return click.get_current_context().find_root().ensure_object(Invocation)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value and option.name:
        setattr(context.find_root().ensure_object(Invocation), option.name, value)


def _remember_folder(context: click.Context, option: click.Parameter, folder: Path | None) -> None:
    if folder and context.find_root().ensure_object(Invocation).as_pulumi:
        # Pulumi takes every other path from there too.
        os.chdir(folder)
    else:
        _remember(context, option, folder)


def _use_color(context: click.Context, option: click.Parameter, when: str | None) -> None:
    if when:
        context.find_root().ensure_object(Invocation).use_color(when)


def remembered_option(*names: str, **details: Any) -> Callable[[F], F]:
    """An option whose value goes into the `Invocation`, and not to the command's function."""
    return click.option(*names, expose_value=False, **{"callback": _remember, **details})


def with_options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for each in reversed(decorators):
            command = each(command)
        return command

    return decorate


def complete_stack(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """Complete the names of stacks that have a config file. The backend may be slow, so it is not asked."""
    from engine.api.project import load_project
    from engine.model.errors import StackdeckError

    try:
        project = load_project(context.find_root().ensure_object(Invocation).cwd)
    except StackdeckError:
        return []
    return [name for name in project.configured_stacks() if name.startswith(begun)]


def general_options(command: F) -> F:
    """Add the options that every command takes, including those that need no project."""
    command = remembered_option(
        "--color",
        type=click.Choice(["auto", "always", "never", "raw"]),
        metavar="WHEN",
        callback=_use_color,
        help="Colour the output: auto, always or never.",
    )(command)
    command = remembered_option(
        "--debug", is_flag=True, help="Show the engine's log, and the traceback of a bug in Stackdeck."
    )(command)
    return remembered_option("--non-interactive", is_flag=True, help="Never ask, even on a terminal.")(
        command
    )


def sandbox_option(command: F) -> F:
    return remembered_option(
        "--sandbox", is_flag=True, help="Use the local sandbox cluster, with state of its own."
    )(command)


def common_options(command: F) -> F:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    for decorate in (
        general_options,
        sandbox_option,
        remembered_option(
            "-s",
            "--stack",
            metavar="STACK",
            shell_complete=complete_stack,
            help="Use this stack instead of the selected one.",
        ),
        remembered_option(
            "-C",
            "--cwd",
            type=folder,
            metavar="DIR",
            callback=_remember_folder,
            is_eager=True,
            help="The project's folder.",
        ),
    ):
        command = decorate(command)
    return command


yes_option = click.option("-y", "--yes", is_flag=True, help="Approve without asking.")
json_option = click.option("-j", "--json", "as_json", is_flag=True, help="Print JSON.")
secrets_option = click.option("--show-secrets", is_flag=True, help="Print secrets as plain text.")
config_file_option = remembered_option(
    "--config-file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Use this file in the place of Pulumi.STACK.yaml.",
)
markdown_option = click.option(
    "--markdown", is_flag=True, help="Print the review as Markdown, for a pull request."
)


def require_one_format(as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise click.UsageError("Give --json or --markdown, not both.")
