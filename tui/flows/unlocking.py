"""Asks for the passphrase when an operation needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from engine.model.errors import PassphraseError, StackdeckError
from tui.dialogs.form import Form, FormField, Values
from tui.flows.context import PassphraseContext
from tui.views.frame import ON_THE_SERVER
from tui.views.text import literal

T = TypeVar("T")


class NewPassphraseError(PassphraseError):
    """The stack has no secret yet, so whatever is typed becomes its passphrase."""


def refuse_to_prompt(new: bool) -> str:
    """The engine's passphrase prompt. It runs in worker threads, so it raises and lets the flow ask the user."""
    if new:
        raise NewPassphraseError("a new passphrase is needed to encrypt this stack's secrets")
    raise PassphraseError("a passphrase is needed to read this stack's secrets")


async def with_passphrase(ui: PassphraseContext, work: Callable[[], Awaitable[T]]) -> T:
    """Run `work`, asking for the passphrase and retrying as needed. If none is given, the flow is cancelled."""
    while True:
        try:
            return await work()
        except PassphraseError as error:
            if not await ask_passphrase(ui, error):
                raise asyncio.CancelledError from None


async def ask_passphrase(ui: PassphraseContext, error: PassphraseError) -> bool:
    if "fix" in ui.keys.hidden:
        raise StackdeckError(error.diagnostic.message, hint=ON_THE_SERVER)
    new = isinstance(error, NewPassphraseError)

    async def check(values: Values) -> None:
        if new and values["passphrase"] != values["again"]:
            raise StackdeckError("the two passphrases differ")

    fields = [FormField("passphrase", hidden=True)]
    if new:
        fields.append(FormField("again", hidden=True))
    message = error.diagnostic.message
    lines = [
        literal(f"{message[0].upper()}{message[1:]}."),
        literal("It is kept in memory until you quit. Set PULUMI_CONFIG_PASSPHRASE to skip this.", "muted"),
    ]
    given = await ui.ask(Form("New passphrase" if new else "Passphrase", fields, lines, check))
    if given:
        ui.model.unlock(given["passphrase"], new=new)
    return given is not None
