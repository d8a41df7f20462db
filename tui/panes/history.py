"""The stack's past updates."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

from rich.cells import cell_len
from rich.text import Text

from engine.api.stack import Stack
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Request
from engine.model.update import Update
from tui.flows.approving import propose
from tui.flows.context import StackContext
from tui.models.workbench import WorkbenchModel
from tui.panes.pane import StackPane
from tui.views import history as views
from tui.views.diagnostics import diagnostic_lines
from tui.views.review import ReviewLayout
from tui.views.rows import Cells, Label
from tui.views.text import joined, literal, plural
from tui.views.tree import TreeNode
from tui.widgets.detail import Page

_WIDEST_USER = 14


class HistoryPane(StackPane[Update]):
    NAME = "history"

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self.linked = 0
        """The update that a link names. The cursor goes to it once the history has been read."""
        self._marked: list[int] = []
        self._user_width = 0
        self._contents: dict[int, str] = {}
        """What the filter searches in each update, by version. It is read once there is a filter."""

    def redraw(self) -> None:
        unread = any(each.version not in self._contents for each in self.model.stored.updates if self.filter)
        if unread and not self.ui.tasks.is_running("history search"):
            self.ui.tasks.start("history search", self._read_contents)
        at_top = self.rows.cursor == 0
        super().redraw()
        if at_top and self.rows.cursor and not self._marked:
            self.rows.go_to(0)
        if self.linked and self.model.stored.loaded:
            version, self.linked = self.linked, 0
            if not self.rows.find(lambda each: each.version == version, from_top=True):
                self.ui.say(f"The history has no update {version}.")

    async def _read_contents(self) -> None:
        def read(update: Update) -> str:
            with suppress(StackdeckError):
                return views.report_content(self.model.report(update))
            return ""

        for update in self.model.stored.updates:
            if update.version not in self._contents:
                self._contents[update.version] = await asyncio.to_thread(read, update)
                self.ui.redraw_soon()

    def sources(self) -> object:
        return self.model.stored.updates, len(self._contents)

    def nodes(self) -> list[TreeNode[Update]]:
        updates = self.model.stored.updates
        self._user_width = min(_WIDEST_USER, max((cell_len(each.user) for each in updates), default=0))
        return [TreeNode(str(each.version), None, each) for each in updates]

    def label(self, item: Update) -> Label:
        return views.update_label(item)

    def cells(self, item: Update) -> Cells:
        return views.update_cells(item, marked=item.version in self._marked, user_width=self._user_width)

    def words(self, item: Update) -> str:
        result = "succeeded" if item.succeeded else "failed"
        return f"{item.version} {views.kind_words(item)} {result} {item.user} {item.commit} {item.message}"

    def content(self, item: Update) -> str:
        return self._contents.get(item.version, "")

    def is_highlighted(self, item: Update) -> bool:
        return not item.succeeded

    def heading(self) -> Text:
        entries = self.model.stored.updates
        actions = sum(each.is_action for each in entries)
        updates = literal(plural(len(entries) - actions, "update"))
        return joined([updates, literal(plural(actions, "action")) if actions else None])

    def footnote(self) -> Text:
        if len(self._marked) == 1:
            return self.offer("mark", f"mark a second, to compare it with {self._marked[0]}")
        return self.offer("back", "stop comparing") if self._marked else Text()

    def placeholder(self) -> list[Text]:
        return [literal("The stack has no updates yet.", "muted")] if self.model.stored.loaded else []

    def banner(self) -> list[Text]:
        problem = self.model.stored.problems.get("history")
        return diagnostic_lines(problem) if problem else []

    def detail_key(self) -> object:
        return sorted(self._marked) if len(self._marked) == 2 else super().detail_key()

    def subject(self, item: Update) -> Text:
        if len(self._marked) == 2:
            return literal(f"From update {min(self._marked)} to update {max(self._marked)}", "heading")
        return views.update_title(item)

    def pages(self, item: Update) -> list[Page]:
        model, width = self.model, self.page_width
        layout = ReviewLayout(width, self.detail.opened)
        if len(self._marked) == 2:
            pair = model.stack, min(self._marked), max(self._marked)
            return [
                Page("Review", _of_comparison, *pair, views.comparison_review, layout),
                Page("Changes", _of_comparison, *pair, views.comparison_diffs, width),
            ]
        if item.is_action:
            return [Page("Action", _of_report, model, item, views.review_page, layout)]
        return [
            Page("Review", _of_report, model, item, views.review_page, layout),
            Page("Changes", _of_report, model, item, views.changes_page, width),
            Page("Outputs", _of_report, model, item, views.outputs_page),
            Page("Errors", _of_report, model, item, views.errors_page),
            Page("Timing", _of_report, model, item, views.waterfall, width),
        ]

    def hints(self) -> Iterator[str]:
        yield "mark"
        if not (self.rows.item and self.rows.item.is_action):
            yield "roll_back"
        yield from ("next_detail", "filter", "other_side", "zoom", "copy", "palette")

    def action_mark(self) -> None:
        if update := self.rows.item:
            others = [version for version in self._marked if version != update.version]
            self._marked = others if others != self._marked else [*others[-1:], update.version]

    def action_roll_back(self) -> None:
        if update := self.rows.item:
            self.ui.begin(lambda ui: propose(ui, Request(Kind.ROLLBACK, version=update.version)))

    def action_copy(self) -> None:
        if update := self.rows.item:
            self.copy(
                *((update.commit, "the commit") if update.commit else (str(update.version), "the version"))
            )

    def go_back(self) -> None:
        if self._marked:
            self._marked = []
        else:
            super().go_back()


def _of_report(
    model: WorkbenchModel, update: Update, view: Callable[..., list[Text]], *more: object
) -> list[Text]:
    return view(model.report(update), *more)


def _of_comparison(
    stack: Stack, earlier: int, later: int, view: Callable[..., list[Text]], more: object
) -> list[Text]:
    return view(*stack.compare(earlier, later), more)
