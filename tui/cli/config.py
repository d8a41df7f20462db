"""`config` and its subcommands."""

import getpass
import sys
from typing import Any

import click

from engine.api.project import key_path
from engine.model.credentials import is_credential_setting, names_credential
from engine.model.errors import StackdeckError
from engine.model.values import ABSENT, Value, has_secret, masked, reveal
from tui.cli import config_changes
from tui.cli.opening import open_stack
from tui.cli.options import common_options, config_file_option, json_option, secrets_option
from tui.cli.terminal import as_plain_text, ask, echo_value, is_interactive, show_json, show_table
from tui.views.text import literal

_path = click.option("--path", is_flag=True, help="KEY is a path into a map or list, such as db.hosts[0].")


@click.group(invoke_without_command=True)
@json_option
@secrets_option
@config_file_option
@common_options
@click.pass_context
def config(context: click.Context, as_json: bool, show_secrets: bool) -> None:
    """List the stack's config, or get, set or remove one value."""
    if context.invoked_subcommand:
        return
    stack = open_stack()
    values = stack.config(reveal=show_secrets)
    if as_json:
        show_json({key: value_json(value, shown=show_secrets) for key, value in values.items()})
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
@config_file_option
@common_options
def get(key: str, path: bool, as_json: bool) -> None:
    """Print one value. A secret is printed as plain text."""
    value = open_stack().get_config(key, path=path)
    if as_json:
        show_json(value_json(value, shown=True))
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
@click.option(
    "--type", "type_", type=click.Choice(list(config_changes.TYPES)), help="Store the value as this type."
)
@_path
@config_file_option
@common_options
def set_(key: str, value: str | None, secret: bool | None, type_: str | None, path: bool) -> None:
    """Set one value. Without VALUE it is asked for, or read from stdin, and stays out of the shell's history.

    A provider's credential, such as aws:secretKey, is stored encrypted unless --plaintext is given.
    """
    stack = open_stack()
    where = key_path(key, stack.project.name, path=path)
    if secret and type_ not in (None, "string"):
        raise click.UsageError("A secret is always text, so --secret can't be used with that --type.")
    if secret is None:
        hint = "Add --secret to encrypt it, or --plaintext to store it unencrypted."
        config_changes.require_no_secret_at(stack, key, where, hint)
    if value is None:
        value = _read_value(key, secret=bool(secret) or names_credential(str(where[-1])))
    value = config_changes.as_utf8(value)
    if secret is None:
        secret = is_credential_setting(where, value, stack.project.name)
    if type_ and not secret:
        config_changes.apply_changes(
            stack, {where: config_changes.of_type(value, type_, stack.project.runtime)}
        )
    else:
        config_changes.confirm_lifting_guard(stack, {where: value})
        stack.set_config(key, value, secret=secret, path=path)


@config.command("set-all", cls=_SecretSafeCommand)
@click.option("--plaintext", "plain", multiple=True, metavar="KEY=VALUE", help="Store this as plain text.")
@click.option("--secret", "secrets", multiple=True, metavar="KEY=VALUE", help="Store this encrypted.")
@click.option("--json", "document", metavar="JSON", help="Take the values from what `config --json` prints.")
@_path
@config_file_option
@common_options
def set_all(plain: tuple[str, ...], secrets: tuple[str, ...], document: str | None, path: bool) -> None:
    """Set several values: all of them, or none."""
    if document is not None and (plain or secrets or path):
        raise click.UsageError("--json can't be used with --plaintext, --secret or --path.")
    stack = open_stack()
    if document is None:
        pairs = [*((each, False) for each in plain), *((each, True) for each in secrets)]
        config_changes.set_pairs(stack, pairs, path=path)
    else:
        config_changes.apply_changes(stack, config_changes.changes_in_json(document, stack.project.name))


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
@config_file_option
@common_options
def remove(key: str, path: bool) -> None:
    """Remove one value."""
    stack = open_stack()
    config_changes.confirm_lifting_guard(stack, {key_path(key, stack.project.name, path=path): ABSENT})
    stack.remove_config(key, path=path)


@config.command("rm-all")
@click.argument("keys", nargs=-1, required=True, metavar="KEY...")
@_path
@config_file_option
@common_options
def remove_all(keys: tuple[str, ...], path: bool) -> None:
    """Remove several values: all of them, or none. An index means the entry that has it before the command."""
    stack = open_stack()
    config_changes.apply_changes(
        stack, {key_path(key, stack.project.name, path=path): ABSENT for key in keys}
    )


def value_json(value: Value, *, shown: bool) -> dict[str, Any]:
    secret, plain = has_secret(value), reveal(value)
    if secret and not shown:
        return {"secret": True}
    return {"value": as_plain_text(plain), "secret": secret} | (
        {"objectValue": plain} if isinstance(plain, dict | list) else {}
    )
