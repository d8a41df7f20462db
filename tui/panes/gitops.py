"""The cluster's Stacks, and the pending plan of one of them."""

from collections.abc import Iterator
from typing import TypeVar

from rich.text import Text

from engine.api.plans import review_plan
from engine.gitops.resource import StackObject
from engine.model.plan import Plan
from tui.flows.context import ScreenContext
from tui.models.gitops import GitOpsModel
from tui.panes.pane import Pane
from tui.panes.plan import PlanItem, PlanPane
from tui.preferences.actions import GITOPS
from tui.views import gitops as views
from tui.views.confirmation import plan_review
from tui.views.diagnostics import diagnostic_lines
from tui.views.review import ReviewLayout
from tui.views.rows import Cells, Label
from tui.views.summary import plan_summary
from tui.views.text import joined, literal
from tui.views.tree import TreeNode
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
    NAME = GITOPS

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
            pages.append(
                Page("Review", _review_page, self.plan, ReviewLayout(self.page_width, self.detail.opened))
            )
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


class PendingPane(_GitOpsPane[PlanItem], PlanPane):
    NAME = "pending"
    _shown: Plan | None = None

    def redraw(self) -> None:
        super().redraw()
        if self.plan is not self._shown:
            self._shown = self.plan
            self.rows.go_to(0)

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

    def hints(self) -> Iterator[str]:
        yield from ("update", "back", "next_change", "filter", "next_detail", "copy_review", "palette")

    def go_back(self) -> None:
        self.ui.show_pane(StacksPane.NAME)


def _review_page(plan: Plan, layout: ReviewLayout) -> list[Text]:
    return plan_review(plan, review_plan(plan), layout).lines
