"""`stack tag`."""

import click

from engine.model.errors import StackdeckError
from tui.cli.opening import open_stack
from tui.cli.options import common_options, json_option
from tui.cli.terminal import echo_value, show_json, show_table
from tui.views.text import literal


@click.group()
@common_options
def tag() -> None:
    """Manage the stack's tags. They are kept in the backend, as plain text."""


@tag.command("ls")
@json_option
@common_options
def list_(as_json: bool) -> None:
    """List the tags."""
    tags = open_stack().tags()
    if as_json:
        show_json(tags)
    else:
        show_table([[literal(name), literal(value)] for name, value in tags.items()], ["NAME", "VALUE"])


@tag.command()
@click.argument("name")
@common_options
def get(name: str) -> None:
    """Print one tag's value."""
    tags = open_stack().tags()
    if name not in tags:
        raise StackdeckError(f'the stack has no tag "{name}"', hint=f"It has: {', '.join(tags) or 'none'}.")
    echo_value(tags[name])


@tag.command("set")
@click.argument("name")
@click.argument("value")
@common_options
def set_(name: str, value: str) -> None:
    """Set one tag."""
    open_stack().set_tag(name, value)


@tag.command("rm")
@click.argument("name")
@common_options
def remove(name: str) -> None:
    """Remove one tag."""
    open_stack().set_tag(name, None)
