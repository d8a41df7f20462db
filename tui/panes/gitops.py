"""The cluster's Stacks, and the pending plan of one of them."""

from collections.abc import Iterator
from typing import TypeVar

from rich.text import Text

from engine.gitops.resource import StackObject
from engine.model.plan import Plan, Step
from tui.flows.context import ScreenContext
from tui.models.gitops import GitOpsModel
from tui.panes.pane import Pane
from tui.views import gitops as views
from tui.views.confirmation import plan_details
from tui.views.diagnostics import diagnostic_lines
from tui.views.rows import Cells, Label
from tui.views.step_pages import (
    diff_page,
    needs_page,
    output_page,
    outputs_diff,
    properties_page,
    record_title,
)
from tui.views.step_rows import planned_cells
from tui.views.summary import plan_summary, planned_word
from tui.views.text import joined, literal
from tui.views.tree import TreeNode, row_name, step_nodes
from tui.views.values import body_lines
from tui.widgets.detail import Page

T = TypeVar("T")


class _GitOpsPane(Pane[T]):
    def __init__(self, ui: ScreenContext, model: GitOpsModel) -> None:
        super().__init__(ui)
        self.model = model

    @property
    def plan(self) -> Plan | None:
        return self.model.pending.plan if self.model.pending else None

    def banner(self) -> list[Text]:
        client, failure = self.model.client, self.model.failure or self.model.plan_failure
        if client and client.problem:
            return [literal(f"This may be out of date: {' '.join(client.problem.split())}", "warning")]
        return diagnostic_lines(failure) if failure else []


class StacksPane(_GitOpsPane[StackObject]):
    NAME = "gitops"

    def redraw(self) -> None:
        super().redraw()
        self.model.choose(self.rows.item)

    def on_cursor_move(self) -> None:
        self.model.choose(self.rows.item)
        super().on_cursor_move()

    def sources(self) -> object:
        return self.model.stacks

    def nodes(self) -> list[TreeNode[StackObject]]:
        return [TreeNode(each.uid, None, each) for each in self.model.stacks or ()]

    def label(self, item: StackObject) -> Label:
        return Label(item.name, item.namespace)

    def cells(self, item: StackObject) -> Cells:
        return views.stack_cells(item)

    def words(self, item: StackObject) -> str:
        return f"{item.label} {self.cells(item).status.plain}"

    def is_highlighted(self, item: StackObject) -> bool:
        return bool(item.pending) or views.is_failing(item)

    def heading(self) -> Text:
        stacks = self.model.stacks
        return literal("Stacks", "muted") if stacks is None else views.stacks_heading(stacks)

    def placeholder(self) -> list[Text]:
        if self.model.stacks is not None:
            return views.introduction(None)
        if self.model.not_set_up:
            return views.introduction(self.model.not_set_up)
        return [] if self.model.failure else [literal("Asking the cluster…", "muted")]

    def subject(self, item: StackObject) -> Text:
        return joined([literal(item.name, "heading"), literal(item.namespace)])

    def pages(self, item: StackObject) -> list[Page]:
        offers = [joined([self.offer("open", "see the plan"), self.offer("update", "approve it")])]
        pages = [
            Page(
                "Status",
                views.stack_page,
                item,
                offers if item.pending and not item.is_approved else [],
            )
        ]
        if self.plan and self.model.chosen == item:
            pages.append(Page("Plan", plan_details, self.plan, self.page_width))
        return [*pages, Page("Spec", lambda spec: list(body_lines(spec)), item.spec)]

    def hints(self) -> Iterator[str]:
        yield from ("open", "update") if self.rows.item and self.rows.item.pending else ()
        yield from ("preview_again", "next_change", "filter", "next_detail", "copy", "palette")

    def on_row_click(self, column: int, clicks: int) -> None:
        if clicks == 2:
            self.action_open()

    def action_open(self) -> None:
        if self.rows.item and self.rows.item.pending:
            self.ui.show_pane(PendingPane.NAME)
        else:
            super().action_open()

    def action_copy(self) -> None:
        if stack := self.rows.item:
            self.copy(*((stack.pending, "the plan's id") if stack.pending else (stack.label, "the name")))


class PendingPane(_GitOpsPane[Step]):
    NAME = "pending"

    def __init__(self, ui: ScreenContext, model: GitOpsModel) -> None:
        super().__init__(ui, model)
        self._only_changes = False
        self._split: bool | None = None
        self._placed_for: Plan | None = None

    def redraw(self) -> None:
        super().redraw()
        if self.plan is not self._placed_for:
            self._placed_for = self.plan
            self.rows.find(lambda step: step.is_notable and not step.urn.is_root, from_top=True)

    def sources(self) -> object:
        return self.plan, self._only_changes

    def nodes(self) -> list[TreeNode[Step]]:
        return step_nodes(self.plan.steps) if self.plan else []

    def label(self, item: Step) -> Label:
        return Label(row_name(item.record), item.urn.kind)

    def cells(self, item: Step) -> Cells:
        return planned_cells(item, None, marked=False)

    def words(self, item: Step) -> str:
        return f"{item.urn.name} {item.urn.type} {planned_word(item) or 'unchanged same'}"

    def is_highlighted(self, item: Step) -> bool:
        return item.is_notable

    def is_listed(self, item: Step) -> bool:
        return not self._only_changes or item.is_notable

    def heading(self) -> Text:
        stack = self.model.chosen
        name = literal(stack.name, "heading") if stack else None
        return joined([name, plan_summary(self.plan) if self.plan else None])

    def footnote(self) -> Text:
        return literal(self.model.pending.report.plan, "muted") if self.model.pending else Text()

    def placeholder(self) -> list[Text]:
        stack = self.model.chosen
        if stack and stack.pending:
            return [] if self.model.plan_failure else [literal("Reading the plan…", "muted")]
        return [literal("No plan is pending any more.", "muted"), self.offer("back", "back to the Stacks")]

    def subject(self, item: Step) -> Text:
        return record_title(item.record)

    def pages(self, item: Step) -> list[Page]:
        if (plan := self.plan) is None:
            return []
        outputs = outputs_diff(plan.old_outputs, plan.new_outputs, 0) if item.urn.is_root else []
        pages = [
            Page("Diff", diff_page, item, [], outputs, self.page_width, self._split),
            Page("Properties", properties_page, item.record),
            Page("Needs", needs_page, item, plan.steps),
        ]
        if plan.diagnostics:
            pages.append(Page("Warnings", output_page, plan.diagnostics).counting(len(plan.diagnostics)))
        return pages

    def hints(self) -> Iterator[str]:
        yield from ("update", "back", "next_change", "filter", "next_detail", "hide_unchanged", "palette")

    def action_hide_unchanged(self) -> None:
        self._only_changes = not self._only_changes

    def action_split_diff(self) -> None:
        self._split, self.detail.wanted = not self._split, "Diff"

    def action_copy(self) -> None:
        if step := self.rows.item:
            self.copy(step.urn, "the URN")

    def go_back(self) -> None:
        self.ui.show_pane(StacksPane.NAME)
