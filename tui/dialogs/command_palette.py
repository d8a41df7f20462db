"""The command palette: a search through every action and every theme."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.fuzzy import Matcher

from tui.dialogs.dialog import Dialog
from tui.dialogs.keyboard import Typed
from tui.dialogs.text_field import TextField
from tui.preferences.actions import MOVING, KeyAction
from tui.preferences.keys import Keymap
from tui.preferences.palette import Palette
from tui.views.rows import Cells, Label
from tui.views.text import fitted, joined, literal, offer, plural, spread
from tui.views.tree import TreeNode
from tui.widgets.bar import Bar
from tui.widgets.rows import Rows


class PaletteCommand(NamedTuple):
    title: str
    keys: str
    run: Callable[[], None]
    name: str = ""
    """The action's name, which is searched too: `update` finds "Apply the ticked changes"."""
    description: str = ""


def commands(
    actions: Sequence[KeyAction],
    keys: Keymap,
    perform: Callable[[KeyAction], None],
    palettes: Sequence[Palette],
    choose_theme: Callable[[str], None],
) -> list[PaletteCommand]:
    def command(action: KeyAction) -> PaletteCommand:
        title = f"{action.group}: {action.help}" if action.panes or action.group == MOVING else action.help
        shown = " ".join(keys.all_shown(action.name))
        return PaletteCommand(title, shown, partial(perform, action), action.name.replace("_", " "))

    return [
        *(command(action) for action in actions if action.group != MOVING),
        *(
            PaletteCommand(
                f"Theme: {each.name}", "", partial(choose_theme, each.name), description=each.description
            )
            for each in palettes
        ),
        *(command(action) for action in actions if action.group == MOVING),
    ]


def matching(entries: Sequence[PaletteCommand], query: str) -> list[PaletteCommand]:
    """Return the entries that have all the query's words, best first. If none has, match letter by letter."""
    words = query.casefold().split()
    phrase = " ".join(words)

    def text(entry: PaletteCommand) -> str:
        return f" {entry.title} {entry.name}".casefold()

    def rank(entry: PaletteCommand) -> tuple[bool, ...]:
        return (
            entry.name == phrase,
            entry.name.startswith(phrase),
            entry.title.casefold().startswith(phrase),
            all(f" {word}" in text(entry) for word in words),
        )

    if not words:
        return list(entries)
    if found := [each for each in entries if all(word in text(each) for word in words)]:
        return sorted(found, key=rank, reverse=True)
    score = Matcher(phrase).match
    return sorted((each for each in entries if score(each.title)), key=lambda each: -score(each.title))


def _cells(command: PaletteCommand, keys_width: int) -> Cells:
    """Put the title in the last cell, which takes all the width that is left."""
    title = Text.assemble(literal(command.title), "  ", literal(command.description, "muted"))
    return Cells(fitted(literal(command.keys, "shortcut"), keys_width), title)


class CommandPalette(Dialog[None]):
    """Runs the chosen command as it closes, so that the next key finds what the command has opened."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "run", priority=True),
        Binding("up,shift+tab", "move(-1)", priority=True),
        Binding("down,tab", "move(1)", priority=True),
        Binding("pageup", "move(-10)", priority=True),
        Binding("pagedown", "move(10)", priority=True),
    ]

    takes_keys_typed_ahead = True

    def __init__(self, entries: Sequence[PaletteCommand]) -> None:
        super().__init__("Commands")
        keys_width = max((cell_len(each.keys) for each in entries), default=0)
        self.rows = Rows[PaletteCommand](
            lambda each: Label(""),
            lambda each: _cells(each, keys_width),
            lambda: None,
            lambda column, clicks: self.action_run(),
        )
        self.rows.placeholder = [literal("Nothing matches.", "muted")]
        self._entries = entries
        self._field = TextField(placeholder="Search actions and themes…")
        self._hints = Bar(self._hint_line)

    def content(self) -> ComposeResult:
        yield Horizontal(self._field, classes="field")
        yield self.rows
        yield self._hints

    def on_mount(self) -> None:
        self._field.activate()
        self._search()

    async def receive(self, event: Typed) -> None:
        query = self._field.value
        await super().receive(event)
        if self._field.value != query:
            self._search()

    def action_move(self, rows: int) -> None:
        self.rows.move(rows)

    def action_run(self) -> None:
        if self.is_active and (command := self.rows.item):
            self.answer(None)
            command.run()

    def _search(self) -> None:
        found = matching(self._entries, self._field.value)
        self.rows.show([TreeNode(str(position), None, each) for position, each in enumerate(found)])
        self.rows.go_to(0)
        self._hints.repaint()

    def _hint_line(self, width: int) -> Text:
        keys = joined([offer("enter", "run"), offer("↑↓", "choose"), offer("esc", "close")])
        return spread(keys, literal(plural(len(self.rows.rows), "command"), "muted"), width - 1)
