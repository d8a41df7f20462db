"""Key bindings: the defaults, and the overrides in the user's keys file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.api.local import YamlNode, parse, read_source
from tui.preferences.actions import ACTIONS, BY_NAME, KeyAction

_KEY = re.compile(
    r"\S|((ctrl|alt|shift)\+)*(up|down|left|right|home|end|pageup|pagedown|enter|escape|tab|space|backspace"
    r"|delete|insert|f\d\d?)|((ctrl|alt|shift)\+)+[a-z0-9]"
)
_SHOWN = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "escape": "esc",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


@dataclass(frozen=True, slots=True)
class Keymap:
    """Maps actions to keys. A key is the character that it types, or else Textual's name for it."""

    chosen: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The user's overrides, by action name."""
    hidden: frozenset[str] = frozenset()
    """The actions that are not offered. Their keys still lead to them, so that the user is told why."""

    def keys(self, name: str) -> tuple[str, ...]:
        """Return an action's keys. It loses a default key that the user has given to another action."""
        if name in self.chosen:
            return self.chosen[name]
        taken = {key for other, keys in self.chosen.items() if _share_a_pane(name, other) for key in keys}
        return tuple(key for key in BY_NAME[name].keys if key not in taken)

    def action(self, key: str, pane: str, actions: Sequence[KeyAction] = ACTIONS) -> KeyAction | None:
        return next((each for each in actions if each.applies_in(pane) and key in self.keys(each.name)), None)

    def all_shown(self, name: str) -> list[str]:
        return [] if name in self.hidden else [_SHOWN.get(key, key) for key in self.keys(name)]

    def __getitem__(self, name: str) -> str:
        """The key to name in a hint. Empty for a hidden action."""
        return "" if name in self.hidden else next(iter(self.all_shown(name)), f"({name})")


def load_keymap(path: Path) -> Keymap:
    """Load the user's keys file. A missing file means the defaults."""
    document = parse(read_source(path, path.name), path.name)
    document.allow_only(*BY_NAME)
    keymap = Keymap({name: _keys(*pair) for name, pair in document.fields.items()})
    for name, (place, _) in document.fields.items():
        for other in keymap.chosen:
            both = set(keymap.keys(name)) & set(keymap.keys(other))
            if both and other != name and _share_a_pane(name, other):
                raise place.error(
                    f"`{min(both)}` is also the key of `{other}`", f"Give `{other}` another key, or `[]`."
                )
    return keymap


def _share_a_pane(one: str, other: str) -> bool:
    return not BY_NAME[one].panes or any(map(BY_NAME[other].applies_in, BY_NAME[one].panes))


def _keys(name: YamlNode, value: YamlNode) -> tuple[str, ...]:
    given = value.data if isinstance(value.data, list) else [value.data]
    keys = tuple(str(each) if type(each) in (str, int) else "" for each in given)
    if not all(map(_KEY.fullmatch, keys)):
        raise name.error(
            f"`{name.data}` has an invalid key",
            'Write one or a list, like `U`, `"?"`, `ctrl+u` or `[f5, space]`.',
        )
    return keys
