"""The access that actions need. This only decides what a screen offers: the facades refuse the work itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.model.access import Access
from tui.preferences.actions import BY_NAME, KeyAction

_UPDATING = (
    "update refresh destroy stop undo_failure revert_drift accept_drift roll_back "
    "restart scale delete_pod run_now"
)
_TERMINAL_ONLY = (
    "fix edit shell port_forward port_forwards read_interval "
    "protect forget import reveal add_value remove_value"
)

NEEDED_ACCESS: Mapping[str, Access] = {
    **dict.fromkeys(_UPDATING.split(), Access.UPDATE),
    **dict.fromkeys(_TERMINAL_ONLY.split(), Access.FULL),
}

_IN_A_BROWSER = {
    BY_NAME[name]: replace(BY_NAME[name], help=help_)
    for name, help_ in (("stacks", "Switch to another stack"), ("open", "Open the details or an edit"))
}


def offered(actions: Sequence[KeyAction], hidden: frozenset[str], access: Access) -> list[KeyAction]:
    """Return the actions for the help and the palette, in words that promise nothing which is refused."""
    shown = [each for each in actions if each.name not in hidden]
    return shown if access is Access.FULL else [_IN_A_BROWSER.get(each, each) for each in shown]
