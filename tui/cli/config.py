"""`config` and its subcommands."""

import getpass
import sys
from typing import Any

import click

from engine.api.project import key_path, lifts_guard
from engine.api.stack import Stack
from engine.model.credentials import is_credential_setting, names_credential
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, value_at
from engine.model.values import Value, has_secret, masked, reveal
from tui.cli.opening import open_stack
from tui.cli.options import common_options, json_option, secrets_option
from tui.cli.terminal import as_plain_text, ask, confirm, echo_value, is_interactive, show_json, show_table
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
    """Print one value. A secret is printed as plain text."""
    value = open_stack().get_config(key, path=path)
    if as_json:
        show_json(_value_json(value, shown=True))
    else:
        echo_value(reveal(value))


class _SecretSafeCommand(click.Command):
    """A command whose usage errors don't quote its arguments, as Click's do, since one may be a secret."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption:
            message = "No such option. If the value starts with a hyphen, put -- before it."
            raise click.UsageError(message, ctx) from None
        if extra and not ctx.resilient_parsing:
            raise click.UsageError("Too many arguments. If the value has spaces, quote it.", ctx)
        return extra


@config.command("set", cls=_SecretSafeCommand)
@click.argument("key")
@click.argument("value", required=False)
@click.option("--secret/--plaintext", default=None, help="Encrypt the value, or store it as plain text.")
@_path
@common_options
def set_(key: str, value: str | None, secret: bool | None, path: bool) -> None:
    """Set one value. Without VALUE it is asked for, or read from stdin, and stays out of the shell's history.

    A provider's credential, such as aws:secretKey, is stored encrypted unless --plaintext is given.
    """
    stack = open_stack()
    where = key_path(key, stack.project.name, path=path)
    if secret is None and has_secret(value_at(stack.config(), where)):
        raise StackdeckError(
            f"`{key}` holds a secret, and this would store its new value as plain text",
            hint="Add --secret to encrypt it, or --plaintext to store it unencrypted.",
        )
    if value is None:
        value = _read_value(key, secret=bool(secret) or names_credential(str(where[-1])))
    # An ASCII locale leaves the bytes of UTF-8 text undecoded.
    value = value.encode(errors="surrogateescape").decode(errors="surrogateescape")
    if secret is None:
        secret = is_credential_setting(where, value, stack.project.name)
    _confirm_lifting_guard(stack, where, value)
    stack.set_config(key, value, secret=secret, path=path)


def _confirm_lifting_guard(stack: Stack, where: PropertyPath, value: str | None) -> None:
    if lifts_guard(where, value):
        confirm("Turn the guard off?", yes=True, stacks=[stack])


def _read_value(key: str, *, secret: bool) -> str:
    """Read a value from the terminal or stdin. Empty input is an error: an earlier command may have failed."""
    if is_interactive():
        value = getpass.getpass(f"{key}: ") if secret else ask(f"{key}:")
    else:
        value = sys.stdin.read().removesuffix("\n").removesuffix("\r")
    if not value:
        raise StackdeckError(
            f"no value was given for `{key}`", hint='To store an empty one, give "" as VALUE.'
        )
    return value


@config.command("rm")
@click.argument("key")
@_path
@common_options
def remove(key: str, path: bool) -> None:
    """Remove one value."""
    stack = open_stack()
    _confirm_lifting_guard(stack, key_path(key, stack.project.name, path=path), None)
    stack.remove_config(key, path=path)


def _value_json(value: Value, *, shown: bool) -> dict[str, Any]:
    secret, plain = has_secret(value), reveal(value)
    if secret and not shown:
        return {"secret": True}
    return {"value": as_plain_text(plain), "secret": secret} | (
        {"objectValue": plain} if isinstance(plain, dict | list) else {}
    )
