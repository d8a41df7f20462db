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

from tui.models.failure import describe_failure
from tui.models.tasks import Tasks
from tui.views.diagnostics import diagnostic_lines
from tui.views.search import parse_query
from tui.views.text import joined, literal
from tui.widgets.bar import Choices
from tui.widgets.lines import Lines
from tui.widgets.painting import set_title

P = ParamSpec("P")


class Page:
    def __init__(
        self, name: str, make: Callable[P, Sequence[Text]], *inputs: P.args, **named: P.kwargs
    ) -> None:
        self.name = name
        self.cache_key: object = name, make, inputs, named
        self.badge = ""
        self.tail = False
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

    def tailed(self) -> "Feed":
        self.tail = True
        return self

    def versions(self) -> AsyncGenerator[Sequence[Text], None]:
        return self._follow()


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
        self._key: object = None
        self._pages: Sequence[Page] = ()
        self._dimmed = False
        self._cache_key: object = None
        self._shown: object = None
        self._made: Sequence[Text] = ()
        self._searched = ""

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self.lines

    @property
    def page(self) -> Page | None:
        return next((page for page in self._pages if page.name == self.wanted), next(iter(self._pages), None))

    def show(self, key: object, pages: Sequence[Page], *, dimmed: bool = False) -> None:
        """Show a row's pages. The scroll position is kept while `key` and the tab stay the same."""
        self._key, self._pages, self._dimmed = key, pages, dimmed
        page = self.page
        labels = [Text.assemble(literal(each.name, "muted"), (each.badge, "warning")) for each in pages]
        self._tabs.show(labels, pages.index(page) if page else None)
        self._tabs.display = len(pages) > 1
        self._show_footnote()
        cache_key = key, dimmed, page and page.cache_key
        if page and page.tail and self.search != self._searched and cache_key == self._cache_key:
            self._put(key, page, self._made)
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._tasks.start(self._task_name, lambda: self._fill(key, page))

    def turn(self, tabs: int) -> None:
        if page := self.page:
            self._choose((self._pages.index(page) + tabs) % len(self._pages))

    def deactivate(self) -> None:
        """Stop following the current page, since the widget is hidden."""
        self._cache_key = None
        self._tasks.cancel(self._task_name)

    @property
    def _task_name(self) -> str:
        return f"detail {id(self)}"

    def _choose(self, index: int) -> None:
        self.wanted = self._pages[index].name
        self.show(self._key, self._pages, dimmed=self._dimmed)

    def _show_footnote(self) -> None:
        set_title(self, joined([self.footnote, self.lines.position]), below=True)

    def _put(self, key: object, page: Page | None, lines: Sequence[Text]) -> None:
        self._made, self._searched = lines, self.search
        is_log = bool(page and page.tail)
        if is_log and (query := parse_query(self.search)):
            lines = [*lines[:1], *(line for line in lines[1:] if query.matches(line.plain))]
        shown = key, page and page.name
        self.lines.show(lines, fresh=shown != self._shown, tail=is_log, dimmed=self._dimmed)
        self._shown = shown

    async def _fill(self, key: object, page: Page | None) -> None:
        if page is None:
            return self._put(key, page, [])
        try:
            async with aclosing(page.versions()) as versions:
                async for lines in versions:
                    self._put(key, page, lines)
        except Exception as error:
            self._put(key, page, diagnostic_lines(describe_failure(error)))
        return None
