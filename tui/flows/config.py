"""Flows that change the stack's config. Each change saves the config file, which triggers a preview."""

import asyncio

from engine.api.project import key_path, lifts_guard
from engine.model.credentials import is_credential_setting
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path
from engine.model.values import Secret, Value
from tui.dialogs.form import Form, FormField, Values
from tui.dialogs.question import YES, Question
from tui.flows.context import StackContext
from tui.flows.guarding import passes_guard
from tui.flows.unlocking import with_passphrase
from tui.models.events import PlanChanged
from tui.views.text import literal, printable

_WITHOUT_GUARD = "Approvals then no longer take the stack's name."


async def add_value(ui: StackContext) -> None:
    fields = [FormField("key", example="replicas, or db.hosts[0]"), FormField("value", may_be_secret=True)]
    await _ask_and_set(ui, "Add a config value", fields, None)


async def change_value(ui: StackContext, path: PropertyPath, value: Value) -> None:
    secret = isinstance(value, Secret)
    text = ""
    if not secret and value is not None:
        text = value if isinstance(value, str) else str(value).lower()
    if printable(text) != text:
        ui.say(f"This value doesn't fit on one line. {ui.keys['edit']} opens the file.")
        return
    field = FormField("value", text, "a new secret" if secret else "", hidden=secret, may_be_secret=True)
    await _ask_and_set(ui, f"Change {format_path(path)}", [field], path)


async def ask_for_missing(ui: StackContext, error: Diagnostic) -> None:
    """Ask for a missing config value. The form closes if a save makes the value unnecessary."""
    key, planner = error.missing_config, ui.model.planner
    assert key is not None
    field = FormField(
        "value", hidden=error.missing_config_is_secret, may_be_secret=not error.missing_config_is_secret
    )
    asking = asyncio.ensure_future(_ask_and_set(ui, f"The program needs {key}", [field], (key,)))
    resolved = asyncio.ensure_future(
        ui.model.events.until(lambda: not (planner.failure and planner.failure.missing_config), PlanChanged)
    )
    try:
        await asyncio.wait([asking, resolved], return_when=asyncio.FIRST_COMPLETED)
    finally:
        asking.cancel()
        resolved.cancel()


async def remove_value(ui: StackContext, path: PropertyPath) -> None:
    model = ui.model
    lines = [literal(f"It is removed from {model.config_file.name}.")]
    if is_guard := lifts_guard(path, None):
        lines.append(literal(_WITHOUT_GUARD))
    if await ui.ask(Question(f"Remove {format_path(path)}?", lines, is_approval=is_guard)) == YES:
        ui.hold_keys()
        await asyncio.to_thread(model.stack.remove_config, _key(path), path=len(path) > 1)
        await model.read_stored_state()


async def _ask_and_set(
    ui: StackContext, title: str, fields: list[FormField], path: PropertyPath | None
) -> None:
    model = ui.model

    async def submit(values: Values) -> None:
        key = _key(path) if path else values["key"].strip()
        if not key:
            raise StackdeckError("the key is empty")
        if form.secret and not values["value"]:
            raise StackdeckError("the secret is empty", hint="Type a value, or press Esc to cancel.")
        is_path = len(path) > 1 if path else any(sign in key for sign in ".[")
        project = model.stack.project.name
        where = key_path(key, project, path=is_path)
        secret = form.secret or is_credential_setting(where, values["value"], project)
        if lifts_guard(where, values["value"]) and not await passes_guard(
            ui, "Turn the guard off?", [literal(_WITHOUT_GUARD)]
        ):
            raise StackdeckError("not approved, so the stack stays guarded")
        await with_passphrase(
            ui,
            lambda: asyncio.to_thread(
                model.stack.set_config, key, values["value"], secret=secret, path=is_path
            ),
        )

    form = Form(title, fields, [literal(f"It is written to {model.config_file.name}.", "muted")], submit)
    if await ui.ask(form):
        await model.read_stored_state()


def _key(path: PropertyPath) -> str:
    """Format a path as a key for `config set`, with the namespace outside the path."""
    namespace, _, name = str(path[0]).partition(":")
    return f"{namespace}:{format_path((name, *path[1:])) if len(path) > 1 else name}"
