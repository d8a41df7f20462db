"""Pages of detail behind tabs.

A page is made in a thread, and what was there stays until it is ready. It is made again only when what it is
made from has changed.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import ParamSpec

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from tui.models.failure import describe_failure
from tui.models.tasks import Tasks
from tui.views.diagnostics import diagnostic_lines
from tui.views.text import literal
from tui.widgets.bar import Choices
from tui.widgets.lines import Lines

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
        self._tabs = Choices(self._choose, style="current")
        self._tasks = tasks
        self._key: object = None
        self._pages: Sequence[Page] = ()
        self._dimmed = False
        self._cache_key: object = None
        self._shown: object = None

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
        cache_key = key, dimmed, page and page.cache_key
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

    async def _fill(self, key: object, page: Page | None) -> None:
        def put(lines: Sequence[Text]) -> None:
            shown = key, page and page.name
            self.lines.show(
                lines, fresh=shown != self._shown, tail=bool(page and page.tail), dimmed=self._dimmed
            )
            self._shown = shown

        if page is None:
            return put([])
        try:
            async with aclosing(page.versions()) as versions:
                async for lines in versions:
                    put(lines)
        except Exception as error:
            put(diagnostic_lines(describe_failure(error)))
        return None
