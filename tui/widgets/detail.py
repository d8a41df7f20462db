"""Pages of detail behind tabs.

A page is made in a thread, and what was there stays until it is ready. It is made again only when what it is
made from has changed.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Hashable, Sequence
from contextlib import aclosing
from functools import partial
from typing import ParamSpec

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from engine.model.logs import LogUpdate
from tui.models.failure import describe_failure
from tui.models.tasks import Tasks
from tui.views.diagnostics import diagnostic_lines
from tui.views.log import LogFormat, LogWindow, status_lines
from tui.views.search import Query, parse_query
from tui.views.text import joined, literal
from tui.widgets.bar import Choices
from tui.widgets.lines import Lines
from tui.widgets.painting import set_title, wrapped

P = ParamSpec("P")

# The cursor may only be passing over a row, and its log can take many connections.
_SECONDS_BEFORE_LOG = 0.1
_ROWS_PER_WHEEL_STEP = 2


class Page:
    def __init__(
        self, name: str, make: Callable[P, Sequence[Text]], *inputs: P.args, **named: P.kwargs
    ) -> None:
        self.name = name
        self.cache_key: object = name, make, inputs, named
        self.badge = ""
        self._make = partial(make, *inputs, **named)

    def counting(self, count: int) -> "Page":
        self.badge = f" {count:,}" if count else ""
        return self

    async def versions(self) -> AsyncGenerator[Sequence[Text], None]:
        yield await asyncio.to_thread(self._make)


class Feed(Page):
    """A page that keeps updating while it is visible."""

    def __init__(
        self,
        name: str,
        follow: Callable[P, AsyncGenerator[Sequence[Text], None]],
        *inputs: P.args,
        **named: P.kwargs,
    ) -> None:
        super().__init__(name, list)
        self.cache_key = name, follow, inputs, named
        self._follow = partial(follow, *inputs, **named)

    def versions(self) -> AsyncGenerator[Sequence[Text], None]:
        return self._follow()


class LogPage(Page):
    """A log. It is read again only when `cache_key` changes, whatever the other arguments do."""

    def __init__(
        self,
        cache_key: Hashable,
        follow: Callable[[], AsyncGenerator[LogUpdate, None]],
        head: Text,
        format_: LogFormat,
        placeholder: str,
    ) -> None:
        super().__init__("Logs", list)
        self.cache_key = self.name, cache_key
        self.follow = follow
        self._head = head
        self._format = format_
        self._placeholder = placeholder

    def rows(self, window: LogWindow, search: Query, width: int, height: int) -> list[Text]:
        """Return exactly what is in view: the head and the problems, which stay in place, and then the log."""
        window.search(search)
        notes = status_lines(window.status) if window.status else []
        if window.status and not window.count and not notes:
            notes = [literal("No line matches." if search else self._placeholder, "muted")]
        head = [row for line in (self._head, *notes) for row in wrapped(line, width)]
        head = head[: max(1, height // 2) if window.count else height]
        window.lay_out(self._format, width, max(0, height - len(head)))
        return [*head, *window.rows()]


class Detail(Vertical):
    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self.lines = Lines()
        self.wanted = ""
        """The tab that the user chose. It is remembered across rows that lack it."""
        self.opened: frozenset[Hashable] = frozenset()
        """The keys of the selectable lines that the user has opened."""
        self.search = ""
        """What the user searches for in the page. A log shows only the lines that match."""
        self.footnote = Text()
        self.lines.on_view_change = self._show_footnote
        self._tabs = Choices(self._choose, style="current")
        self._tasks = tasks
        self.key: object = None
        """What the pages are about."""
        self._pages: Sequence[Page] = ()
        self._dimmed = False
        self._cache_key: object = None
        self._shown: object = None
        self._log: LogWindow | None = None

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self.lines

    @property
    def page(self) -> Page | None:
        return next((page for page in self._pages if page.name == self.wanted), next(iter(self._pages), None))

    @property
    def height(self) -> int:
        """The number of rows that scroll."""
        return self._log.height if self._log else self.lines.size.height

    def show(self, key: object, pages: Sequence[Page], *, dimmed: bool = False) -> None:
        """Show a row's pages. The scroll position is kept while `key` and the tab stay the same."""
        self.key, self._pages, self._dimmed = key, pages, dimmed
        page = self.page
        labels = [Text.assemble(literal(each.name, "muted"), (each.badge, "warning")) for each in pages]
        self._tabs.show(labels, pages.index(page) if page else None)
        self._tabs.display = len(pages) > 1
        self._show_footnote()
        cache_key = key, dimmed and not isinstance(page, LogPage), page and page.cache_key
        if cache_key != self._cache_key:
            self._cache_key, self._log = cache_key, None
            self._tasks.start(self._task_name, lambda: self._fill(key, page))
        self._show_log()

    def move(self, rows: int) -> None:
        (self._log or self.lines).move(rows)
        self._show_log()

    def find(self, step: int = 1) -> bool:
        """Go to the next or the previous match, and return whether there is one."""
        if not (self._log and self.search):
            return self.lines.find(step)
        self.move(step)
        return self._log.count > 0

    def on_mouse_scroll_up(self) -> None:
        if self._log:
            self.move(-_ROWS_PER_WHEEL_STEP)

    def on_mouse_scroll_down(self) -> None:
        if self._log:
            self.move(_ROWS_PER_WHEEL_STEP)

    def turn(self, tabs: int) -> None:
        if page := self.page:
            self._choose((self._pages.index(page) + tabs) % len(self._pages))

    def deactivate(self) -> None:
        """Stop following the current page, since the widget is hidden."""
        self._cache_key = self._log = None
        self._tasks.cancel(self._task_name)

    @property
    def _task_name(self) -> str:
        return f"detail {id(self)}"

    def _choose(self, index: int) -> None:
        self.wanted = self._pages[index].name
        self.show(self.key, self._pages, dimmed=self._dimmed)

    def _show_footnote(self) -> None:
        set_title(self, joined([self.footnote, (self._log or self.lines).position]), below=True)

    def _put(self, key: object, page: Page | None, lines: Sequence[Text]) -> None:
        shown = key, page and page.name
        self.lines.show(lines, fresh=shown != self._shown, dimmed=self._dimmed)
        self._shown = shown

    def _show_log(self) -> None:
        page, width = self.page, self.lines.width
        if self._log and isinstance(page, LogPage) and width > 0:
            rows = page.rows(self._log, parse_query(self.search), width, self.lines.size.height)
            self._put(self.key, page, rows)
            self._show_footnote()

    async def _follow_log(self, page: LogPage) -> None:
        window = self._log = LogWindow(wrapped)
        try:
            self._show_log()
            await asyncio.sleep(_SECONDS_BEFORE_LOG)
            async with aclosing(page.follow()) as updates:
                async for update in updates:
                    window.add(update)
                    self._show_log()
        finally:
            self._log = None

    async def _fill(self, key: object, page: Page | None) -> None:
        if page is None:
            return self._put(key, page, [])
        try:
            if isinstance(page, LogPage):
                return await self._follow_log(page)
            async with aclosing(page.versions()) as versions:
                async for lines in versions:
                    is_new = self._shown != (key, page.name)
                    self._put(key, page, lines)
                    # The search may have been typed while the page was being made.
                    if is_new and self.search:
                        self.lines.find()
        except Exception as error:
            self._put(key, page, diagnostic_lines(describe_failure(error)))
        return None
