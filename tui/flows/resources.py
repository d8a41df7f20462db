"""Flows that act on one resource of the Resources tab."""

from engine.model.errors import StackdeckError
from engine.model.plan import ImportSpec, Kind, Request
from engine.model.record import Record
from tui.dialogs.form import Form, FormField, Values
from tui.dialogs.question import YES, Question
from tui.flows.approving import is_writable, propose
from tui.flows.context import StackContext
from tui.flows.unlocking import with_passphrase
from tui.views.text import literal


async def revert_drift(ui: StackContext, record: Record) -> None:
    """Revert a resource's drift. The plan is made from the state, so edits of the program are not applied."""
    await propose(ui, Request(Kind.REVERT, targets=(record.urn,), reverts=(record.urn,)))


async def accept_drift(ui: StackContext, record: Record) -> None:
    """Refresh one resource. Even an empty plan is applied, to record an object recreated with the same fields."""
    await propose(ui, Request(Kind.REFRESH, targets=(record.urn,)), even_if_empty=True)


async def toggle_protection(ui: StackContext, record: Record) -> None:
    verb = "Unprotect" if record.protect else "Protect"
    effect = "can be" if record.protect else "can't be"
    lines = [
        literal(f"It then {effect} deleted or replaced."),
        literal(
            "This edits the state. The next update resets it to the program's `protect` option.", "muted"
        ),
    ]
    if await is_writable(ui) and await ui.ask(Question(f"{verb} {record.urn.label}?", lines)) == YES:
        ui.hold_keys()
        await with_passphrase(ui, lambda: ui.model.stack.protect([record.urn], not record.protect))
        await ui.model.read_stored_state()


async def forget(ui: StackContext, record: Record) -> None:
    lines = [
        literal("It is removed from the state. The object is not deleted, and is no longer managed."),
        literal("The current state is kept in the backend's backups.", "muted"),
    ]
    if (
        await is_writable(ui)
        and await ui.ask(Question(f"Forget {record.urn.label}?", lines, classes="-danger")) == YES
    ):
        ui.hold_keys()
        await with_passphrase(ui, lambda: ui.model.stack.forget(record.urn))
        await ui.model.read_stored_state()


async def import_resource(ui: StackContext) -> None:
    async def check(values: Values) -> None:
        if empty := [name for name, value in values.items() if not value.strip()]:
            raise StackdeckError(f"the {empty[0]} is empty")

    fields = [
        FormField("type", example="kubernetes:core/v1:ConfigMap"),
        FormField("name", example="its name in the program"),
        FormField("id", example="namespace/name"),
    ]
    if await is_writable(ui) and (given := await ui.ask(Form("Import an object", fields, submit=check))):
        spec = ImportSpec(**{name: value.strip() for name, value in given.items()})
        await propose(ui, Request(Kind.IMPORT, adopt=spec))
