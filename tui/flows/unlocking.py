"""Asks for the passphrase when something turns out to need it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from engine.model.errors import PassphraseError, StackdeckError
from tui.dialogs.form import Form, FormField, Values
from tui.flows.context import StackContext
from tui.views.text import literal

T = TypeVar("T")


class NewPassphraseError(PassphraseError):
    """The stack has no secret yet, so whatever is typed becomes its passphrase."""


def refuse_to_prompt(new: bool) -> str:
    """The engine's prompt. It is called in threads, so it raises, and the flow that gets the error asks."""
    if new:
        raise NewPassphraseError("a new passphrase is needed to encrypt this stack's secrets")
    raise PassphraseError("a passphrase is needed to read this stack's secrets")


async def with_passphrase(ui: StackContext, work: Callable[[], Awaitable[T]]) -> T:
    """Does `work`, again after each passphrase that it needs. If none is given, the flow ends."""
    while True:
        try:
            return await work()
        except PassphraseError as error:
            if not await ask_passphrase(ui, error):
                raise asyncio.CancelledError from None


async def ask_passphrase(ui: StackContext, error: PassphraseError) -> bool:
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
        literal("It is kept in memory until you quit. PULUMI_CONFIG_PASSPHRASE saves typing it.", "muted"),
    ]
    given = await ui.ask(Form("New passphrase" if new else "Passphrase", fields, lines, check))
    if given:
        ui.model.unlock(given["passphrase"], new=new)
    return given is not None
