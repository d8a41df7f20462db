"""Flows that open, list and close port forwards."""

import socket

from engine.model.errors import StackdeckError
from engine.model.live import LiveObject
from engine.model.port_forward import LOOPBACK, PortForward
from tui.dialogs.form import Form, FormField, Values
from tui.dialogs.picker import Option, Picker
from tui.flows.context import StackContext
from tui.models.events import LiveObjectsChanged
from tui.views.port_forwards import declared_line, destination, forward_state
from tui.views.rows import Cells, Label
from tui.views.text import literal

_FIRST_UNPRIVILEGED = 1024
_LOCAL = "local port"


async def forward_port(ui: StackContext, target: LiveObject) -> None:
    live = ui.model.live
    try:
        declared = live.ports(target.key)
    except StackdeckError as error:
        message = error.diagnostic.message
        return ui.say(f"{message[0].upper()}{message[1:]}. {error.diagnostic.hint}")
    first = next((each.number for each in declared if each.protocol == "TCP"), None)

    async def open_(values: Values) -> None:
        opened = await live.forward(target.key, values["port"].strip(), _local_port(values[_LOCAL].strip()))
        ui.say(f"Forwarding {opened.address} to {destination(opened)}.")

    fields = [
        FormField("port", str(first or ""), "a number or a name"),
        FormField(_LOCAL, str(_free_port(first)) if first else "", "any free one"),
    ]
    await ui.ask(Form(f'Forward to {target.kind} "{target.name}"', fields, [declared_line(declared)], open_))
    return None


async def list_forwards(ui: StackContext) -> None:
    if not (listed := list(ui.model.live_snapshot.forwards)):
        return ui.say("No port forward is open.")
    note = [literal("They end when you leave this stack.", "muted")]
    picker = Picker(
        "Port forwards", list(map(_option, listed)), {"d": "stop it", "y": "copy the address"}, note
    )

    def show_news(_: LiveObjectsChanged) -> None:
        now = {each.local_port: each for each in ui.model.live_snapshot.forwards}
        if picker.is_mounted:
            picker.show([_option(now.get(each.local_port, each)) for each in listed])

    unsubscribe = ui.model.events.subscribe(show_news, LiveObjectsChanged)
    try:
        picked = await ui.ask(picker)
    finally:
        unsubscribe()
    if picked is None:
        return None
    forward = listed[picked.position]
    if picked.key == "y":
        ui.app.copy_to_clipboard(forward.address)
        return ui.say(f"Copied {forward.address}.")
    await ui.model.live.close_forward(forward.local_port)
    return ui.say(f"Stopped forwarding {forward.address}.")


def _option(forward: PortForward) -> Option:
    return Option(
        Label(f"{forward.local_port} → {destination(forward)}"), Cells(status=forward_state(forward))
    )


def _local_port(typed: str) -> int:
    if typed and not (typed.isascii() and typed.isdigit() and len(typed) < 6 and 0 < int(typed) < 1 << 16):
        raise StackdeckError(f'the local port must be a number from 1 to 65535, not "{typed}"')
    return int(typed or 0)


def _free_port(remote: int) -> int | str:
    """Suggest the same port, or 8080 for 80, or one of the next few. Empty if all of those are taken."""
    first = remote if remote >= _FIRST_UNPRIVILEGED else remote + 8000
    for port in range(first, min(first + 20, 1 << 16)):
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            continue
        return port
    return ""
