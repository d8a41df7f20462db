"""`config` and its subcommands."""

import getpass
import sys
from typing import Any

import click

from engine.model.values import Value, has_secret, masked, reveal
from tui.cli.opening import open_stack
from tui.cli.options import common_options, json_option, secrets_option
from tui.cli.terminal import as_plain_text, ask, echo_value, is_interactive, show_json, show_table
from tui.views.text import literal

_path = click.option("--path", is_flag=True, help="KEY is a path into a map or list, such as db.hosts[0].")


@click.group(invoke_without_command=True)
@json_option
@secrets_option
@common_options
@click.pass_context
def config(context: click.Context, as_json: bool, show_secrets: bool) -> None:
    """List the stack's config, or get, set or remove one value."""
    if context.invoked_subcommand:
        return
    stack = open_stack()
    values = stack.config(reveal=show_secrets)
    if as_json:
        show_json({key: _value_json(value, shown=show_secrets) for key, value in values.items()})
        return
    plain = reveal(values) if show_secrets else masked(values)
    rows = [
        [literal(key.removeprefix(f"{stack.project.name}:")), literal(as_plain_text(value))]
        for key, value in plain.items()
    ]
    show_table(rows, ["KEY", "VALUE"])


@config.command()
@click.argument("key")
@_path
@json_option
@common_options
def get(key: str, path: bool, as_json: bool) -> None:
    """Print one value, in the clear even if it is a secret."""
    value = open_stack().get_config(key, path=path)
    if as_json:
        show_json(_value_json(value, shown=True))
    else:
        echo_value(reveal(value))


@config.command("set")
@click.argument("key")
@click.argument("value", required=False)
@click.option("--secret/--plaintext", default=False, help="Store it encrypted.")
@_path
@common_options
def set_(key: str, value: str | None, secret: bool, path: bool) -> None:
    """Set one value. Without VALUE it is asked for, or read from stdin, and stays out of the shell's history."""
    stack = open_stack()
    if value is None and is_interactive():
        value = getpass.getpass(f"{key}: ") if secret else ask(f"{key}:")
    elif value is None:
        value = sys.stdin.read().removesuffix("\n").removesuffix("\r")
    stack.set_config(key, value, secret=secret, path=path)


@config.command("rm")
@click.argument("key")
@_path
@common_options
def remove(key: str, path: bool) -> None:
    """Remove one value."""
    open_stack().remove_config(key, path=path)


def _value_json(value: Value, *, shown: bool) -> dict[str, Any]:
    secret, plain = has_secret(value), reveal(value)
    if secret and not shown:
        return {"secret": True}
    return {"value": as_plain_text(plain), "secret": secret} | (
        {"objectValue": plain} if isinstance(plain, dict | list) else {}
    )
