"""The grid of projects and stacks, above the review of the stack under the cursor."""

import asyncio
from collections.abc import Iterator

from rich.text import Text

from engine.model.references import StackName
from tui.flows.context import GridContext
from tui.models.grid_cell import Cell
from tui.panes.pane import Pane
from tui.views.confirmation import plan_details
from tui.views.diagnostics import diagnostic_lines
from tui.views.grid import GridRow, cell_facts, column_titles, grid_rows, stages_of
from tui.views.grid_pages import alert_lines, consequences, review_page, stack_facts
from tui.views.markdown import plan_markdown
from tui.views.rows import Label
from tui.views.summary import plan_summary
from tui.views.text import joined, literal
from tui.views.tree import TreeNode
from tui.widgets.detail import Page
from tui.widgets.grid import GridRows


class GridPane(Pane[GridRow]):
    NAME = "grid"
    ui: GridContext
    rows: GridRows

    def __init__(self, ui: GridContext, stage: str | None) -> None:
        """`stage` is the column that the cursor starts in."""
        super().__init__(ui)
        self.model = ui.model
        self.rows = GridRows(self._facts, self.on_cursor_move, self.on_row_click)
        self._first_stage = stage

    @property
    def place(self) -> StackName | None:
        """The project and the stage under the cursor. There may be no such stack."""
        row = self.rows.item
        return StackName(row.name, self.rows.stage) if row and not row.problem else None

    @property
    def cell(self) -> Cell | None:
        return self.model.cells.get(self.place) if self.place else None

    def go_to(self, name: StackName) -> None:
        self.filter = self.filter if self.place and self.place.project == name.project else ""
        self.redraw()
        self.rows.find(lambda row: row.name == name.project, from_top=True)
        self.rows.show_stages(self.rows.stages, name.stack)

    def redraw(self) -> None:
        super().redraw()
        before = self.rows.stages, self.rows.columns
        self.rows.show_stages(stages_of(self.model.cells), self._first_stage)
        self._first_stage = None if self.model.is_loaded else self._first_stage
        if before != (self.rows.stages, self.rows.columns):
            super().redraw()
        self.model.queue.first = self.place

    def sources(self) -> tuple[GridRow, ...]:
        return grid_rows(self.model) if self.model.is_loaded else ()

    def nodes(self) -> list[TreeNode[GridRow]]:
        return [TreeNode(f"{row.name}/" if row.problem else row.name, None, row) for row in self.sources()]

    def label(self, item: GridRow) -> Label:
        return Label(item.name)

    def _facts(self, row: GridRow, stage: str) -> list[Text]:
        if row.problem:
            return [literal("✗ can't be opened", "error")]
        cell = self.model.cells.get(StackName(row.name, stage))
        return cell_facts(cell, self.model.run) if cell else [literal("no stack", "guide")]

    def content(self, item: GridRow) -> str:
        return " ".join(fact.plain for stage in self.rows.stages for fact in self._facts(item, stage))

    def is_highlighted(self, item: GridRow) -> bool:
        cell = self.model.cells.get(StackName(item.name, self.rows.stage))
        return bool(item.problem or (cell and (cell.failure or (cell.plan and cell.plan.has_work))))

    def heading(self) -> Text:
        return (
            column_titles(self.rows.stages, self.rows.columns, self.rows.column)
            if self.model.cells
            else Text()
        )

    def placeholder(self) -> list[Text]:
        return [
            literal("There is no project below this folder." if self.model.is_loaded else "Reading…", "muted")
        ]

    def subject(self, item: GridRow) -> Text:
        cell = self.cell
        name = literal(f"{item.name} / {cell.name.stack}" if cell else item.name, "heading")
        return joined([name, plan_summary(cell.plan) if cell and cell.plan else None])

    def detail_key(self) -> object:
        return super().detail_key(), self.rows.stage

    def pages(self, item: GridRow) -> list[Page]:
        if item.problem:
            return [Page("Review", diagnostic_lines, item.problem)]
        if (cell := self.cell) is None:
            missing = literal(f"{item.name} has no stack {self.rows.stage}".rstrip(), "heading")
            action = "choose one" if "stacks" in self.ui.keys.hidden else "create or choose one"
            return [Page("Review", list, [joined([missing, self.offer("open", action)])])]
        model, width = self.model, self.page_width
        before, after = alert_lines(model, cell, self.ui.keys), stack_facts(model, cell)
        review = Page("Review", review_page, before, cell.plan, consequences(model, cell.name), after, width)
        return (
            [review, Page("Diff", plan_details, cell.plan, width)]
            if cell.plan and cell.plan.has_work
            else [review]
        )

    def hints(self) -> Iterator[str]:
        if self.model.updating:
            yield from ("stop", "next_detail")
            return
        if self.cell and self.cell.lacks_passphrase:
            yield "fix"
        yield from (
            "open",
            "update",
            "preview_again",
            "compare",
            "filter",
            "next_detail",
            "stacks",
            "copy_review",
        )

    def on_row_click(self, column: int, clicks: int) -> None:
        if (index := self.rows.columns.column_at(column + 1)) is not None:
            self.rows.go_to_column(index)
        if clicks == 2:
            self.action_open()

    def action_fold(self) -> None:
        if self.in_detail:
            super().action_fold()
        else:
            self.rows.go_to_column(self.rows.column - 1)

    def action_unfold(self) -> None:
        if self.in_detail:
            super().action_unfold()
        else:
            self.rows.go_to_column(self.rows.column + 1)

    def action_open(self) -> None:
        self.ui.open_stack()

    def action_copy_review(self) -> None:
        related = self.model.related(self.cell.name) if self.cell else ()
        plans = [cell.plan for cell in related if cell.plan and cell.plan.has_work]

        async def copy() -> None:
            self.copy(await asyncio.to_thread(plan_markdown, plans), "the review as Markdown")

        if plans:
            self.ui.tasks.start("copy", copy)
        else:
            self.ui.say("There is no planned change to copy.")

    def go_back(self) -> None:
        if not self.model.updating:
            self.model.run = None
