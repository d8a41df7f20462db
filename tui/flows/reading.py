"""Flows that read the objects which no watch follows."""

import asyncio

from engine.model.errors import StackdeckError
from tui.dialogs.form import Form, FormField, Values
from tui.flows.context import StackContext
from tui.preferences.files import MAX_READ_MINUTES, remember_read_interval
from tui.views.text import literal


def read_objects(ui: StackContext) -> None:
    if not ui.model.is_settled:
        ui.say("An update is running or was interrupted, so the objects may be ahead of the state.")
    elif ui.model.watches_everything:
        ui.say("Every object is watched, so there is nothing to read.")
    else:
        ui.model.reader.read()


async def set_read_interval(ui: StackContext) -> None:
    def minutes_in(values: Values) -> int:
        text = values["minutes"].strip() or "0"
        if not (text.isdecimal() and len(text) < 10 and int(text) <= MAX_READ_MINUTES):
            raise StackdeckError(f"give a whole number of minutes, from 0 to {MAX_READ_MINUTES:,}")
        return int(text)

    async def remember(values: Values) -> None:
        await asyncio.to_thread(remember_read_interval, ui.model.config_file, minutes_in(values))

    lines = [
        literal("Read the objects of plugins, Terraform's providers and hosts while this stack is open."),
        literal("With 0 they are read only when you ask.", "muted"),
    ]
    field = FormField("minutes", str(ui.model.reader.minutes or ""), example="15")
    if given := await ui.ask(Form("How often?", [field], lines, remember)):
        ui.model.reader.repeat(minutes_in(given))
