"""The command palette's entries: every action, and every theme."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from tui.preferences.actions import MOVING, KeyAction
from tui.preferences.keys import Keymap
from tui.preferences.palette import Palette
from tui.views.text import printable


class PaletteCommand(NamedTuple):
    title: str
    remark: str
    run: Callable[[], None]


def commands(
    actions: Sequence[KeyAction],
    keys: Keymap,
    perform: Callable[[KeyAction], None],
    palettes: Sequence[Palette],
    choose_theme: Callable[[str], None],
) -> list[PaletteCommand]:
    def command(action: KeyAction) -> PaletteCommand:
        title = f"{action.group}: {action.help}" if action.panes or action.group == MOVING else action.help
        return PaletteCommand(title, " ".join(keys.all_shown(action.name)), partial(perform, action))

    return [
        *(command(action) for action in actions if action.group != MOVING),
        *(
            PaletteCommand(f"Theme: {each.name}", each.description, partial(choose_theme, each.name))
            for each in palettes
        ),
        *(command(action) for action in actions if action.group == MOVING),
    ]


def provider_of(entries: Sequence[PaletteCommand]) -> type[Provider]:
    """Wrap the entries in a provider class, which is what Textual's palette takes."""

    class Commands(Provider):
        async def discover(self) -> Hits:
            for command in entries:
                yield DiscoveryHit(_shown(command), command.run, text=command.title)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for command in entries:
                if score := matcher.match(command.title):
                    yield Hit(score, _shown(command), command.run, text=command.title)

    return Commands


def _shown(command: PaletteCommand) -> Content:
    return Content.assemble(printable(command.title), "  ", (printable(command.remark), "$text-muted"))
