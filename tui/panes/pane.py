"""The base class of panes: layout, navigation and search."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from tui.flows.context import ScreenContext, StackContext
from tui.views.review import ReviewLine
from tui.views.rows import Cells, Label
from tui.views.search import parse_query
from tui.views.text import joined, literal, offer
from tui.views.tree import TreeNode
from tui.widgets.detail import Detail, LogPage, Page
from tui.widgets.lines import Lines
from tui.widgets.painting import set_title
from tui.widgets.rows import Rows

T = TypeVar("T")

_FAR = 1 << 30
_SHARES = range(20, 81, 10)


class Pane(Vertical, Generic[T]):
    NAME: ClassVar[str]

    def __init__(self, ui: ScreenContext) -> None:
        super().__init__(id=self.NAME)
        self.ui = ui
        self.rows = Rows(self.label, self.cells, self.on_cursor_move, self.on_row_click)
        self.detail = Detail(ui.tasks)
        self.filter = ""
        self.filtering = False
        """Whether typed keys go into the filter, or into the search of the details."""
        self._searches_detail = False
        self._share: int | None = None
        """The list's percentage of the pane, once the user has changed it."""
        self._banner = Lines(classes="banner")
        self._sides = Container(classes="sides")
        self._laid_out_for: object = None

    def compose(self) -> ComposeResult:
        yield self._banner
        with self._sides:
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

    def reminders(self) -> list[Text]:
        """Return lines for below the banner, about what is open in the background."""
        return []

    def footnote(self) -> Text:
        return Text()

    def words(self, item: T) -> str:
        """Return the text of a row that the filter searches."""
        return f"{self.label(item).name} {self.label(item).kind}"

    def content(self, item: T) -> str:
        """Return the values behind a row, which the filter searches too."""
        return ""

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
            self.rows.show(self.nodes(), lambda item: self.is_listed(item) and self.matches(item))
        problems = self.banner()
        banner = [*problems, *self.reminders()]
        self._banner.set_class(not problems, "-only-reminders")
        self._banner.display = bool(banner)
        self._banner.show(banner)
        self.rows.dimmed = self.is_dimmed()
        self.rows.placeholder = [literal("Nothing matches.", "muted")] if self.filter else self.placeholder()
        set_title(self.rows, self.heading())
        typed = _typed(self.filter, is_open=self.filtering and not self._searches_detail)
        set_title(self.rows, joined([typed, self.footnote(), self.rows.position]), below=True)
        self._divide()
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
        self.in_detail = event.widget is not None and self.detail in event.widget.ancestors_with_self
        self.ui.redraw_soon()

    @property
    def in_detail(self) -> bool:
        """Whether the keys move in the details, and not in the list."""
        return self.has_class("-in-detail")

    @in_detail.setter
    def in_detail(self, value: bool) -> None:
        self.set_class(value, "-in-detail")
        self._mark_detail()

    def _mark_detail(self) -> None:
        self.detail.lines.mark(parse_query(self.detail.search or self.filter), has_cursor=self.in_detail)

    def _divide(self) -> None:
        if self._share is not None:
            share = None if self.has_class("-zoomed") else f"{self._share}%"
            styles = self.rows.styles
            styles.width, styles.height = (None, share) if self._is_stacked() else (share, None)
            styles.max_height = "100%"

    def _is_stacked(self) -> bool:
        layout = self._sides.styles.layout
        return layout is not None and layout.name == "vertical"

    def _show_detail(self) -> None:
        row = self.rows.current
        set_title(self.detail, self.subject(row.item) if row else None)
        self.detail.footnote = _typed(self.detail.search, is_open=self.filtering and self._searches_detail)
        self._mark_detail()
        self.detail.show(self.detail_key(), self.pages(row.item) if row else (), dimmed=self.is_dimmed())

    def detail_key(self) -> object:
        return self.rows.current and self.rows.current.key

    @property
    def page_width(self) -> int:
        return self.detail.lines.width

    # Searching

    def action_filter(self) -> None:
        """Filter the list, or search the details if they have the keys or show a log."""
        self.filtering = True
        self._searches_detail = self.in_detail or isinstance(self.detail.page, LogPage)

    def type_into_filter(self, key: str, text: str) -> bool:
        """Apply a key to the filter, and return whether the filter used it."""
        typed = self.detail.search if self._searches_detail else self.filter
        if text:
            typed += text
        elif key in ("backspace", "ctrl+u", "escape"):
            self.filtering = key != "escape"
            typed = typed[:-1] if key == "backspace" else ""
        elif key == "enter":
            self.filtering = False
            return True
        else:
            return False
        if self._searches_detail:
            self.detail.search = typed
        else:
            self.filter = typed
        self.redraw()
        if typed and not self._searches_detail:
            self.rows.find(self.is_match_to_visit, from_top=True)
        elif typed and not isinstance(self.detail.page, LogPage):
            self.detail.find()
        return True

    def matches(self, item: T) -> bool:
        query = parse_query(self.filter)
        return not query or query.matches(self.words(item), lambda: self.content(item))

    def is_match_to_visit(self, item: T) -> bool:
        return self.matches(item)

    # Moving

    def _move(self, lines: int) -> None:
        (self.detail if self.in_detail else self.rows).move(lines)

    def _page(self) -> int:
        return max(1, (self.detail.height if self.in_detail else self.rows.size.height) - 1)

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
        if self.detail.search or (self.filter and self.in_detail):
            if not self.detail.find(step):
                self.ui.say("Nothing in this page matches.")
        elif self.filter:
            self.rows.find(self.is_match_to_visit, step)
        elif not self.rows.find(self.is_highlighted, step):
            self.ui.say("There is no change or problem to go to.")

    def action_previous_change(self) -> None:
        self.action_next_change(-1)

    def action_fold(self) -> None:
        (self.action_previous_detail if self.in_detail else self.rows.fold)()

    def action_unfold(self) -> None:
        (self.action_next_detail if self.in_detail else self.rows.unfold)()

    def action_other_side(self) -> None:
        self.in_detail = not self.in_detail

    def action_open(self) -> None:
        key = self.detail.lines.cursor_key
        if isinstance(key, ReviewLine) and key.occurrence is None:
            self.detail.opened ^= {key}
        self.in_detail = True

    def action_next_detail(self) -> None:
        self.detail.turn(1)

    def action_previous_detail(self) -> None:
        self.detail.turn(-1)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")

    def action_widen_list(self, step: int = _SHARES.step) -> None:
        list_size, size = self.rows.outer_size, self.size
        share = list_size.height / size.height if self._is_stacked() else list_size.width / size.width
        wanted = (self._share or round(100 * share)) + step
        self._share = min(_SHARES, key=lambda each: abs(each - wanted))

    def action_narrow_list(self) -> None:
        self.action_widen_list(-_SHARES.step)

    def action_back(self) -> None:
        if self.detail.search:
            self.detail.search = ""
        elif self.has_class("-zoomed") or self.in_detail:
            self.remove_class("-zoomed")
            self.in_detail = False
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


def _typed(text: str, *, is_open: bool) -> Text:
    if not text and not is_open:
        return Text()
    return Text.assemble(("/", "shortcut"), literal(text, "heading"), ("▏" if is_open else "", "accent"))


class StackPane(Pane[T]):
    """A pane that shows part of the open stack."""

    ui: StackContext

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self.model = ui.model

    def is_animated(self) -> bool:
        return self.model.updating
