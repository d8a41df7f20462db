"""`stack change-secrets-provider`."""

import os
import sys
from functools import partial

import click

from engine.api.project import check_provider_name
from engine.model.errors import PassphraseError
from tui.cli.opening import asynchronous, open_stack
from tui.cli.options import common_options, invocation
from tui.cli.terminal import ask_passphrase, confirm, is_interactive, say
from tui.views.text import plural

_MAX_LISTED = 3

secrets_provider_option = click.option(
    "--secrets-provider",
    default="",
    metavar="NAME",
    help="passphrase, or an awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL.",
)


@click.command("change-secrets-provider")
@click.argument("provider")
@common_options
@asynchronous
async def change_secrets_provider(provider: str) -> None:
    """Encrypt the stack's config, state, history and backups with a new key.

    PROVIDER is passphrase, or an awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL. It may be the
    current one. Without a terminal, a new passphrase is the first line of stdin.
    """
    if not provider:
        raise click.UsageError("Give passphrase, or a key's URL.")
    check_provider_name(provider, sandboxed=invocation().sandbox)
    opened = open_stack()
    confirm("Change the secrets provider?", yes=True, stacks=[opened])
    ask = partial(ask_passphrase, True) if is_interactive() else _read_new_passphrase
    done = await opened.change_secrets_provider(provider, ask)
    past = f", and {plural(done.rewritten, 'file')} of its history and backups" if done.rewritten else ""
    file = opened.project.stack_file(opened.name).name
    say(f"Encrypted the stack's config and state{past} with a new key. Commit {file}.")
    if done.left:
        say(f"warning: {plural(len(done.left), 'file')} of its history and backups kept an earlier key:")
        for key, reason in list(done.left.items())[:_MAX_LISTED]:
            say(f"  {key}: {reason}")
        say("Run the command again with that key available, if you need their secrets.")


def _read_new_passphrase() -> str:
    line = b"" if sys.stdin.isatty() else sys.stdin.buffer.readline()
    if not (passphrase := os.fsdecode(line).strip()):
        raise PassphraseError(
            "a new passphrase is needed", hint="Give it as the first line of stdin. Nothing was changed."
        )
    return passphrase
