"""The two trees of values: the stack's outputs, and its config."""

import asyncio
from collections.abc import Iterator

from rich.text import Text

from engine.model.access import Access
from engine.model.diagnostic import Location
from engine.model.paths import PropertyPath, format_path, value_at
from engine.model.readers import Readers
from engine.model.values import ABSENT, Props, Value, reveal
from tui.flows import config as flows
from tui.flows.context import StackContext
from tui.flows.external_programs import open_editor
from tui.flows.unlocking import with_passphrase
from tui.panes.pane import StackPane
from tui.views.diagnostics import diagnostic_lines
from tui.views.rows import Cells, Label
from tui.views.text import joined, literal, plural
from tui.views.tree import TreeNode
from tui.views.value_tree import (
    ValueEntry,
    clipboard_text,
    entry_cells,
    entry_page,
    is_revealable,
    reader_lines,
    readers_brief,
    value_nodes,
)
from tui.widgets.detail import Page


class ValuePane(StackPane[ValueEntry]):
    """A tree of values. A secret is decrypted on request, and shown only while the cursor stays on it."""

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self._revealed: tuple[object, PropertyPath, Value] | None = None

    @property
    def _version(self) -> object:
        """It changes when a revealed value may be out of date."""
        return self.model.stored.stamp, self.model.stored.config

    def decrypted(self) -> Props:
        """Return the values with their secrets decrypted. This blocks."""
        raise NotImplementedError

    def offers(self, item: ValueEntry) -> list[Text]:
        if is_revealable(item) and self.model.stack.access is not Access.FULL:
            return []
        word = "reveal" if self._clear_value(item) is ABSENT else "hide"
        return [*([self.offer("reveal", word)] if is_revealable(item) else []), self.offer("copy", "copy")]

    def notes(self, item: ValueEntry) -> list[Text]:
        """Return the lines above the value on its page."""
        return []

    def label(self, item: ValueEntry) -> Label:
        return Label(item.name)

    def cells(self, item: ValueEntry) -> Cells:
        return entry_cells(item, self._clear_value(item))

    def words(self, item: ValueEntry) -> str:
        text = item.value if isinstance(item.value, str) else ""
        return f"{format_path(item.path)} {entry_cells(item).status.plain} {text}"

    def subject(self, item: ValueEntry) -> Text:
        return literal(format_path(item.path), "heading")

    def pages(self, item: ValueEntry) -> list[Page]:
        offers = [] if item.value is ABSENT else [joined(self.offers(item))]
        return [
            Page(
                "Value", entry_page, item, self._clear_value(item), self.notes(item), offers, self.page_width
            )
        ]

    def on_cursor_move(self) -> None:
        self._revealed = None
        super().on_cursor_move()

    def leave(self) -> None:
        self._revealed = None
        self.detail.lines.show([])
        super().leave()

    def action_reveal(self) -> None:
        item = self.rows.item

        async def show(ui: StackContext) -> None:
            assert item is not None
            value = await self._decrypt(item)
            if self.display and self.rows.item == item:
                self._revealed = self._version, item.path, reveal(value)

        if self._revealed:
            self._revealed = None
        elif item and is_revealable(item):
            self.ui.begin(show)
        else:
            self.ui.say("This is not a secret.")

    def action_copy(self) -> None:
        item = self.rows.item

        async def copy_secret(ui: StackContext) -> None:
            assert item is not None
            self.copy(clipboard_text(await self._decrypt(item)), "the secret")

        if item is None or item.value is ABSENT:
            self.ui.say("There is no value to copy.")
        elif is_revealable(item):
            self.ui.begin(copy_secret)
        else:
            self.copy(clipboard_text(item.value), "the value")

    async def _decrypt(self, item: ValueEntry) -> Value:
        return value_at(await with_passphrase(self.ui, lambda: asyncio.to_thread(self.decrypted)), item.path)

    def _clear_value(self, item: ValueEntry) -> Value:
        is_it = self._revealed and self._revealed[1] == item.path and self._revealed[0] == self._version
        return self._revealed[2] if self._revealed and is_it else ABSENT


class OutputsPane(ValuePane):
    NAME = "outputs"

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self._readers = Readers()
        self._has_asked = False

    def redraw(self) -> None:
        # Other stacks' states are read once each time that the tab is shown.
        if not self._has_asked and self.ui.pane_name == self.NAME:
            self._has_asked = True
            self.ui.tasks.start("readers", self._find_readers, self.ui.redraw_soon)
        super().redraw()

    def leave(self) -> None:
        self._has_asked = False
        super().leave()

    async def _find_readers(self) -> None:
        self._readers = await asyncio.to_thread(self.model.stack.readers)

    def sources(self) -> tuple[Props, tuple[Props, Props] | None, object]:
        # Until the state has been read, every planned output would look new.
        plan = (
            self.model.planner.plan if self.model.stored.loaded and not self.model.planner.failure else None
        )
        pending = (plan.old_outputs, plan.new_outputs) if plan else None
        return self.model.stored.snapshot.outputs, pending, self._readers.stacks

    def nodes(self) -> list[TreeNode[ValueEntry]]:
        return value_nodes(*self.sources()[:2])

    def label(self, item: ValueEntry) -> Label:
        return Label(item.name, readers_brief(self._readers, item.path))

    def notes(self, item: ValueEntry) -> list[Text]:
        return reader_lines(self._readers, item.path)

    def banner(self) -> list[Text]:
        return [literal(warning, "warning") for warning in self._readers.unreadable_warnings()]

    def decrypted(self) -> Props:
        return self.model.stack.snapshot(reveal=True).outputs

    def heading(self) -> Text:
        pending = sum(row.item.changes for row in self.rows.rows if row.parent is None)
        count = literal(plural(len(self.model.stored.snapshot.outputs), "output"))
        return joined([count, literal(f"{pending:,} to change", "update") if pending else None])

    def placeholder(self) -> list[Text]:
        if not self.model.stored.loaded:
            return []
        return [literal("The stack has no outputs. Export one with pulumi.export(name, value).", "muted")]

    def hints(self) -> Iterator[str]:
        yield from ("copy", "reveal", "filter", "update", "other_side", "stacks", "palette")


class ConfigPane(ValuePane):
    NAME = "config"

    def sources(self) -> Props:
        return self.model.stored.config

    def nodes(self) -> list[TreeNode[ValueEntry]]:
        return value_nodes(self.model.stored.config)

    def decrypted(self) -> Props:
        return self.model.stack.config(reveal=True)

    def label(self, item: ValueEntry) -> Label:
        return Label(
            item.name.removeprefix(f"{self.model.stack.project.name}:") if len(item.path) == 1 else item.name
        )

    def heading(self) -> Text:
        return joined(
            [literal(self.model.config_file.name), literal(plural(len(self.sources()), "value"), "muted")]
        )

    def placeholder(self) -> list[Text]:
        if not self.model.stored.loaded:
            return []
        return [
            literal("The stack has no config.", "muted"),
            self.offer("add_value", "add a value or a secret"),
        ]

    def banner(self) -> list[Text]:
        problem = self.model.stored.problems.get("config")
        return [*diagnostic_lines(problem), self.offer("edit", "edit the file")] if problem else []

    def offers(self, item: ValueEntry) -> list[Text]:
        if self.model.stack.access is not Access.FULL:
            return super().offers(item)
        return [self.offer("open", "change"), self.offer("remove_value", "remove"), *super().offers(item)]

    def hints(self) -> Iterator[str]:
        yield from (
            "open",
            "add_value",
            "remove_value",
            "reveal",
            "edit",
            "copy",
            "filter",
            "stacks",
            "palette",
        )

    def action_open(self) -> None:
        self._revealed = None
        if (item := self.rows.item) and isinstance(item.value, dict | list):
            self.rows.unfold()
        elif self.model.stack.access is not Access.FULL:
            super().action_open()
        elif item:
            self.ui.begin(lambda ui: flows.change_value(ui, item.path, item.value))

    def action_add_value(self) -> None:
        self.ui.begin(flows.add_value)

    def action_remove_value(self) -> None:
        if item := self.rows.item:
            self.ui.begin(lambda ui: flows.remove_value(ui, item.path))

    def action_edit(self) -> None:
        self.ui.begin(lambda ui: open_editor(ui, Location(str(self.model.config_file))))
