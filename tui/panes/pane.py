"""The base class of panes: layout, navigation and the filter."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from tui.flows.context import ScreenContext, StackContext
from tui.views.rows import Cells, Label
from tui.views.text import literal, offer
from tui.views.tree import TreeNode
from tui.widgets.detail import Detail, Page
from tui.widgets.lines import Lines
from tui.widgets.painting import set_title
from tui.widgets.rows import Rows

T = TypeVar("T")

_FAR = 1 << 30


class Pane(Vertical, Generic[T]):
    NAME: ClassVar[str]

    def __init__(self, ui: ScreenContext) -> None:
        super().__init__(id=self.NAME)
        self.ui = ui
        self.rows = Rows(self.label, self.cells, self.on_cursor_move, self.on_row_click)
        self.detail = Detail(ui.tasks)
        self.filter = ""
        self.filtering = False
        """Whether typed keys go into the filter."""
        self._banner = Lines(classes="banner")
        self._laid_out_for: object = None

    def compose(self) -> ComposeResult:
        yield self._banner
        with Container(classes="sides"):
            yield self.rows
            yield self.detail

    # What each pane implements

    def sources(self) -> object:
        """Return the inputs of `nodes`. The tree is laid out again only when they change."""
        raise NotImplementedError

    def nodes(self) -> Sequence[TreeNode[T]]:
        raise NotImplementedError

    def label(self, item: T) -> Label:
        raise NotImplementedError

    def cells(self, item: T) -> Cells:
        raise NotImplementedError

    def heading(self) -> Text:
        raise NotImplementedError

    def subject(self, item: T) -> Text:
        raise NotImplementedError

    def pages(self, item: T) -> Sequence[Page]:
        raise NotImplementedError

    def hints(self) -> Iterator[str]:
        """Actions for the key bar, the most useful first."""
        raise NotImplementedError

    def placeholder(self) -> list[Text]:
        raise NotImplementedError

    def banner(self) -> list[Text]:
        return []

    def footnote(self) -> Text:
        return Text()

    def words(self, item: T) -> str:
        """Return the text that the filter searches."""
        return f"{self.label(item).name} {self.label(item).kind}"

    def is_listed(self, item: T) -> bool:
        return True

    def is_dimmed(self) -> bool:
        return False

    def is_animated(self) -> bool:
        """Whether the screen already repaints the rows continuously."""
        return False

    def is_highlighted(self, item: T) -> bool:
        return False

    def offer(self, action: str, what: str) -> Text:
        return offer(self.ui.keys[action], what)

    # Drawing

    def redraw(self) -> None:
        wanted = self.sources(), self.filter
        if wanted != self._laid_out_for:
            self._laid_out_for = wanted
            self.rows.show(self.nodes(), lambda item: self.is_listed(item) and self._matches(item))
        banner = self.banner()
        self._banner.display = bool(banner)
        self._banner.show(banner)
        self.rows.dimmed = self.is_dimmed()
        self.rows.placeholder = [literal("Nothing matches.", "muted")] if self.filter else self.placeholder()
        set_title(self.rows, self.heading())
        typed = Text.assemble(
            ("/", "shortcut"), literal(self.filter, "heading"), ("▏" if self.filtering else "", "accent")
        )
        set_title(self.rows, typed if self.filter or self.filtering else self.footnote(), below=True)
        if not self.is_animated():
            self.rows.repaint()
        self._show_detail()

    def leave(self) -> None:
        self.detail.deactivate()

    def on_cursor_move(self) -> None:
        self._show_detail()
        self.ui.redraw_soon()

    def on_row_click(self, column: int, clicks: int) -> None:
        row = self.rows.current
        if row and row.has_children and clicks == 2:
            (self.rows.unfold if row.folded else self.rows.fold)()

    def on_click(self, event: events.Click) -> None:
        self.set_class(
            event.widget is not None and self.detail in event.widget.ancestors_with_self, "-in-detail"
        )

    def _show_detail(self) -> None:
        row = self.rows.current
        set_title(self.detail, self.subject(row.item) if row else None)
        self.detail.show(self.detail_key(), self.pages(row.item) if row else (), dimmed=self.is_dimmed())

    def detail_key(self) -> object:
        return self.rows.current and self.rows.current.key

    @property
    def page_width(self) -> int:
        return self.detail.lines.width

    # The filter

    def action_filter(self) -> None:
        self.filtering = True
        self.remove_class("-in-detail")

    def type_into_filter(self, key: str, text: str) -> bool:
        """Apply a key to the filter, and return whether the filter used it."""
        if text:
            self.filter += text
        elif key in ("backspace", "ctrl+u", "escape"):
            self.filtering = key != "escape"
            self.filter = self.filter[:-1] if key == "backspace" else ""
        elif key == "enter":
            self.filtering = False
        else:
            return False
        self.redraw()
        if self.filter:
            self.rows.find(self._matches, from_top=True)
        return True

    def _matches(self, item: T) -> bool:
        words = self.words(item).casefold() if self.filter else ""
        return all(word in words for word in self.filter.casefold().split())

    # Moving

    def _move(self, lines: int) -> None:
        (self.detail.lines if self.has_class("-in-detail") else self.rows).move(lines)

    def _page(self) -> int:
        return max(1, (self.detail.lines if self.has_class("-in-detail") else self.rows).size.height - 1)

    def action_up(self) -> None:
        self._move(-1)

    def action_down(self) -> None:
        self._move(1)

    def action_page_up(self) -> None:
        self._move(-self._page())

    def action_page_down(self) -> None:
        self._move(self._page())

    def action_top(self) -> None:
        self._move(-_FAR)

    def action_bottom(self) -> None:
        self._move(_FAR)

    def action_next_change(self, step: int = 1) -> None:
        if not self.rows.find(self.is_highlighted, step):
            self.ui.say("There is no change or problem to go to.")

    def action_previous_change(self) -> None:
        self.action_next_change(-1)

    def action_fold(self) -> None:
        (self.action_previous_detail if self.has_class("-in-detail") else self.rows.fold)()

    def action_unfold(self) -> None:
        (self.action_next_detail if self.has_class("-in-detail") else self.rows.unfold)()

    def action_other_side(self) -> None:
        self.toggle_class("-in-detail")

    def action_open(self) -> None:
        self.add_class("-in-detail")

    def action_next_detail(self) -> None:
        self.detail.turn(1)

    def action_previous_detail(self) -> None:
        self.detail.turn(-1)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")

    def action_back(self) -> None:
        if self.has_class("-zoomed") or self.has_class("-in-detail"):
            self.remove_class("-zoomed", "-in-detail")
        elif self.filter:
            self.filter = ""
        else:
            self.go_back()

    def go_back(self) -> None:
        """Handle the back key when there is no zoom, detail focus or filter to close."""
        self.ui.show_pane("preview")

    def copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(text)
        self.ui.say(f"Copied {what}.")


class StackPane(Pane[T]):
    """A pane that shows part of the open stack."""

    ui: StackContext

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self.model = ui.model

    def is_animated(self) -> bool:
        return self.model.updating
