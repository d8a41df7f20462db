"""The keys, in full and as a bar of hints."""

import functools
from collections.abc import Sequence
from itertools import groupby, zip_longest

from rich.text import Text

from tui.preferences.actions import KeyAction
from tui.preferences.keys import Keymap
from tui.views.text import fitted, literal, sections

_COLUMN = 56
_KEYS = 14
_GAP = "   "
_WHILE_FILTERING = (("enter", "keep the filter"), ("esc", "clear it"), ("↑↓", "move"))


def key_bar(names: Sequence[str] | None, keys: Keymap, width: int, actions: Sequence[KeyAction]) -> Text:
    """Show as many of these actions as fit before "help" and "quit". With None, show the filter's keys."""
    if names is None:
        return Text(_GAP).join(_hint(key, what) for key, what in _WHILE_FILTERING)
    labels = {each.name: each.label for each in actions}
    hints, last = (
        [_hint(keys[name], labels[name]) for name in group if keys.all_shown(name)]
        for group in (names, ("help", "quit"))
    )
    spare = width + len(_GAP) - sum(each.cell_len + len(_GAP) for each in (*hints, *last))
    while hints and spare < 0:
        spare += hints.pop().cell_len + len(_GAP)
    return Text(_GAP).join([*hints, *last])


@functools.lru_cache(maxsize=256)
def _hint(key: str, what: str) -> Text:
    return Text.assemble(literal(key, "shortcut"), " ", (what, "muted"))


def help_lines(keys: Keymap, pane: str, width: int, offered: Sequence[KeyAction]) -> list[Text]:
    """List the keys, those of the current pane first, in two columns if there is room."""
    groups = [list(actions) for _, actions in groupby(offered, key=lambda action: action.group)]
    groups.sort(key=lambda actions: (not actions[0].applies_in(pane), not actions[0].panes))
    blocks = [_block(actions, keys) for actions in groups]
    if width < 2 * _COLUMN + 6:
        return sections(*blocks)
    least = sum(map(len, blocks)) - len(blocks)
    half = next((n for n in range(len(blocks)) if 2 * sum(map(len, blocks[:n])) >= least), len(blocks) - 1)
    pairs = zip_longest(sections(*blocks[:half]), sections(*blocks[half:]), fillvalue=Text())
    return [fitted(left, _COLUMN) + right for left, right in pairs]


def _block(actions: list[KeyAction], keys: Keymap) -> list[Text]:
    lines = [
        Text.assemble(fitted(literal(" ".join(keys.all_shown(each.name)), "shortcut"), _KEYS), each.help)
        for each in actions
    ]
    return [literal(actions[0].group, "heading"), *lines]
