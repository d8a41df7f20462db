"""The base class of the panes that show a plan: its tree on one side, its review and diffs on the other."""

import asyncio
from collections.abc import Sequence
from typing import TypeAlias

from rich.text import Text

from engine.api.plans import narrowed
from engine.model.diagnostic import Diagnostic
from engine.model.plan import Plan, Step
from tui.flows.context import ScreenContext
from tui.panes.pane import Pane
from tui.views.confirmation import plan_review
from tui.views.live import LiveResource
from tui.views.markdown import plan_markdown
from tui.views.plan_tree import PlanTree, Unchanged
from tui.views.review import ReviewLayout, ReviewLine, review_lines
from tui.views.rows import Cells, Label
from tui.views.step_pages import (
    DiffOptions,
    diff_page,
    messages_page,
    needs_page,
    outputs_diff,
    properties_page,
    record_title,
    step_diffs,
)
from tui.views.step_rows import LEAD_WIDTH, planned_cells
from tui.views.summary import planned_word
from tui.views.text import joined, literal, sections
from tui.views.tree import TreeNode, row_name
from tui.widgets.detail import Page

# A step's pods are listed under it while they roll out or fail.
PlanItem: TypeAlias = Step | LiveResource | Unchanged

# In a plan with more rows than this, the unchanged ones are hidden at first.
_LONG_PLAN = 20


class PlanPane(Pane[PlanItem]):
    def __init__(self, ui: ScreenContext) -> None:
        super().__init__(ui)
        self.add_class("plan")
        self._only_changes: bool | None = None
        """None until the user has chosen."""
        self._hidden = 0
        self._split: bool | None = None
        self._in_full = False
        self._tree = PlanTree(None)

    # What each plan pane implements

    @property
    def plan(self) -> Plan | None:
        raise NotImplementedError

    def unplanned(self) -> tuple[Step, ...]:
        return ()

    def diagnostics(self) -> Sequence[Diagnostic]:
        return self.plan.diagnostics if self.plan else ()

    def review_layout(self) -> ReviewLayout:
        return ReviewLayout(self.page_width, self.detail.opened)

    def around_diff(self, step: Step) -> tuple[list[Text], list[Text]]:
        """Return the lines before and after a step's diff or review."""
        return [], []

    # Rows

    @property
    def plan_tree(self) -> PlanTree:
        if self.plan is not self._tree.plan or self.unplanned() != self._tree.unplanned:
            self._tree = PlanTree(self.plan, self.unplanned())
        return self._tree

    @property
    def step(self) -> Step | None:
        return self.rows.item if isinstance(self.rows.item, Step) else None

    def sources(self) -> object:
        return self.plan_tree, self._only_changes

    def nodes(self) -> list[TreeNode[PlanItem]]:
        tree = self.plan_tree
        nodes: list[TreeNode[PlanItem]] = [TreeNode(each.key, each.parent, each.item) for each in tree.nodes]
        unchanged = sum(not (self.is_highlighted(each.item) or each.item.urn.is_root) for each in tree.nodes)
        hides = self._only_changes
        if hides is None:
            hides = not self.filter and len(nodes) > _LONG_PLAN and unchanged < len(nodes) - 1
        self._hidden = unchanged if hides else 0
        if self._hidden and not self.filter:
            nodes.append(TreeNode("unchanged", nodes[0].key, Unchanged(self._hidden)))
        return nodes

    def label(self, item: PlanItem) -> Label:
        if isinstance(item, Step):
            return Label(row_name(item.record), item.urn.kind)
        return Label(f"⋯ {item.count:,} more", "unchanged") if isinstance(item, Unchanged) else item.label

    def cells(self, item: PlanItem) -> Cells:
        if isinstance(item, Step):
            return planned_cells(
                item, None, group=self.plan_tree.group(item), summary=self.plan_tree.summary(item)
            )
        return Cells(Text(" " * LEAD_WIDTH), name_style="muted")

    def words(self, item: PlanItem) -> str:
        if isinstance(item, Step):
            return f"{item.urn.name} {item.urn.kind} {item.urn.type} {planned_word(item) or 'unchanged same'}"
        return super().words(item)

    def content(self, item: PlanItem) -> str:
        return self.plan_tree.content(item) if isinstance(item, Step) else ""

    def is_highlighted(self, item: PlanItem) -> bool:
        return isinstance(item, Step) and item.is_notable

    def is_listed(self, item: PlanItem) -> bool:
        return not (self._hidden and isinstance(item, Step)) or self.is_highlighted(item)

    def shown_below(self, step: Step) -> list[Step]:
        """Return `step` and what is inside it, as far as the filter shows them."""
        return [each for each in self.plan_tree.below(step) if self.matches(each)]

    # Details

    def subject(self, item: PlanItem) -> Text:
        if isinstance(item, Step):
            return record_title(item.record)
        return joined([literal(self.label(item).name, "heading"), literal(self.label(item).kind)])

    def pages(self, item: PlanItem) -> list[Page]:
        if not isinstance(item, Step):
            return [Page("Unchanged", list, [self.offer("hide_unchanged", "show the unchanged resources")])]
        said = self.diagnostics()
        return [
            *self.change_pages(item),
            Page("Properties", properties_page, item.record),
            Page("Needs", needs_page, item, self.plan.steps if self.plan else ()),
            Page("Messages", messages_page, said).counting(len(said)),
        ]

    def change_pages(self, step: Step) -> list[Page]:
        tree, options = self.plan_tree, DiffOptions(self.page_width, self._split, self._in_full)
        before, after = self.around_diff(step)
        if not tree.is_group(step):
            return [Page("Diff", diff_page, step, before, after, options)]
        shown = self.shown_below(step) if self.filter or not step.urn.is_root else None
        return [
            Page("Review", _review_page, tree, shown, before, after, self.review_layout()),
            Page("Diff", _diffs_page, tree, step, shown, options),
        ]

    # Actions

    def action_open(self) -> None:
        key = self.detail.lines.cursor_key
        if isinstance(key, ReviewLine) and (occurrence := key.occurrence):
            self.in_detail = False
            self.rows.find(lambda item: isinstance(item, Step) and item.key == occurrence.key, from_top=True)
        elif isinstance(self.rows.item, Unchanged):
            self.action_hide_unchanged()
        else:
            super().action_open()

    def action_hide_unchanged(self) -> None:
        self._only_changes = not self._hidden

    def action_split_diff(self) -> None:
        self._split, self.detail.wanted = not self._split, "Diff"
        self.ui.say("Diffs are side by side where they fit." if self._split else "Diffs are unified.")

    def action_unfold_context(self) -> None:
        self._in_full, self.detail.wanted = not self._in_full, "Diff"
        self.ui.say("Changed texts are shown in full." if self._in_full else "Unchanged lines are folded.")

    def action_copy(self) -> None:
        if isinstance(item := self.rows.item, Step):
            self.copy(item.urn, "the URN")
        elif isinstance(item, LiveResource):
            self.copy(item.label.name, "the name")

    def action_copy_review(self) -> None:
        if (plan := self.plan) is None or self.is_dimmed():
            return self.ui.say("There is no plan to copy.")

        async def copy() -> None:
            self.copy(await asyncio.to_thread(plan_markdown, [plan]), "the review as Markdown")

        return self.ui.tasks.start("copy", copy)


def _review_page(
    tree: PlanTree, shown: Sequence[Step] | None, before: list[Text], after: list[Text], layout: ReviewLayout
) -> list[Text]:
    if shown is None and tree.plan:
        return sections(before, plan_review(tree.plan, tree.review, layout).lines, after)
    return sections(
        before, review_lines(narrowed(tree.review, {step.urn for step in shown or ()}), layout), after
    )


def _diffs_page(tree: PlanTree, step: Step, shown: Sequence[Step] | None, options: DiffOptions) -> list[Text]:
    plan = tree.plan
    outputs = outputs_diff(plan.old_outputs, plan.new_outputs, 0) if plan and step.urn.is_root else []
    diffs = step_diffs(tree.below(step) if shown is None else shown, options)
    return sections(diffs, outputs) or diff_page(step, [], [], options)
