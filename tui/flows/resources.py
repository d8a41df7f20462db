"""What can be done to one resource from the live tree."""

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
    """It plans from the state, so no unfinished edit of the program goes along."""
    await propose(ui, Request(Kind.REVERT, targets=(record.urn,), reverts=(record.urn,)))


async def accept_drift(ui: StackContext, record: Record) -> None:
    """An object that was made anew with the same fields is no change in a plan, and is still recorded."""
    await propose(ui, Request(Kind.REFRESH, targets=(record.urn,)), even_if_empty=True)


async def toggle_protection(ui: StackContext, record: Record) -> None:
    verb = "Unprotect" if record.protect else "Protect"
    effect = "can be" if record.protect else "can't be"
    lines = [
        literal(f"It then {effect} deleted or replaced."),
        literal(
            "This edits the state. The next update sets it as the program's `protect` option says.", "muted"
        ),
    ]
    if await is_writable(ui) and await ui.ask(Question(f"{verb} {record.urn.label}?", lines)) == YES:
        await with_passphrase(ui, lambda: ui.model.stack.protect([record.urn], not record.protect))
        await ui.model.read_stored_state()


async def forget(ui: StackContext, record: Record) -> None:
    lines = [
        literal("It leaves the state. The object stays as it is, and is no longer managed."),
        literal("The state as it is now is kept among the backend's backups.", "muted"),
    ]
    if (
        await is_writable(ui)
        and await ui.ask(Question(f"Forget {record.urn.label}?", lines, classes="-danger")) == YES
    ):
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
