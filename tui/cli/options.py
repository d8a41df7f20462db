"""The options that every command takes, before or after its name. Light enough for `--help`."""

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


def invocation() -> Invocation:
    return click.get_current_context().find_root().ensure_object(Invocation)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value and option.name:
        setattr(context.find_root().ensure_object(Invocation), option.name, value)


def common_options(command: F) -> F:
    def option(*names: str, **details: Any) -> Callable[[F], F]:
        return click.option(*names, expose_value=False, callback=_remember, **details)

    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    for decorate in (
        option("--debug", is_flag=True, help="Show the traceback of a bug in Stackdeck."),
        option("--non-interactive", is_flag=True, help="Never ask, even on a terminal."),
        option("--sandbox", is_flag=True, help="Use the local sandbox cluster, with state of its own."),
        option("-s", "--stack", metavar="STACK", help="The stack, in place of the selected one."),
        option("-C", "--cwd", type=folder, metavar="DIR", help="The project's folder."),
    ):
        command = decorate(command)
    return command


yes_option = click.option("-y", "--yes", is_flag=True, help="Approve without asking.")
json_option = click.option("-j", "--json", "as_json", is_flag=True, help="Print JSON.")
secrets_option = click.option("--show-secrets", is_flag=True, help="Print secrets in the clear.")
