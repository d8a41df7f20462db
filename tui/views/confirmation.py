"""What is said about a plan as a whole, in the confirm dialog and wherever else it is reviewed."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.text import Text

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.plan import Plan, Target
from engine.model.review import Review
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.drift import drift_lines
from tui.views.git import commit_lines
from tui.views.review import ReviewLayout, review_parts
from tui.views.step_pages import all_diffs, outputs_diff
from tui.views.summary import plan_summary
from tui.views.text import facts, literal, plural, sections


def target_words(targets: Iterable[Target]) -> str:
    return ", ".join(dict.fromkeys(target.label for target in targets))


def target_noun(targets: Iterable[Target]) -> str:
    return "cluster" if all(target.is_cluster for target in targets) else "target"


def plan_facts(plan: Plan, where: Iterable[tuple[str, str]], *, left_out: int, message: str) -> list[Text]:
    remark = f"{plural(left_out, 'unticked change')}, which will stay in the plan" if left_out else ""
    return facts(
        [
            *where,
            ("changes", plan_summary(plan)),
            ("held back", remark),
            ("message", message),
        ]
    )


class PlanReview(NamedTuple):
    lines: list[Text]
    losses_end: int
    """How many of the lines reach to the end of the last loss. Zero without a loss."""


def plan_review(
    plan: Plan, review: Review, layout: ReviewLayout, *, with_condition: bool = True
) -> PlanReview:
    """Lay out the review between the warnings about the whole plan and those about single resources."""
    warnings = _warnings(plan)
    losses, others = review_parts(review, layout)
    about_all = [
        *(condition_lines(plan) if with_condition else ()),
        *all_diagnostic_lines(each for each in warnings if not each.urn),
    ]
    head = sections(about_all, losses)
    lines = sections(
        head + others, all_diagnostic_lines(each for each in warnings if each.urn), commit_lines(plan.git)
    )
    return PlanReview(lines, len(head) if any(edit.is_loss for edit in review.edits) else 0)


def condition_lines(plan: Plan) -> list[Text]:
    names = ", ".join(map(str, plan.conditional_on))
    return (
        [literal(f"Conditional on the update of {names}, which must come first.", "warning")] if names else []
    )


def plan_details(plan: Plan, width: int) -> list[Text]:
    changes = [step for step in plan.steps if (step.is_change or step.edits_state) and not step.is_hidden]
    dangerous = [step for step in changes if step.is_destructive]
    others = [step for step in changes if not step.is_destructive]
    return sections(
        all_diffs(dangerous, width),
        all_diffs(others, width),
        outputs_diff(plan.old_outputs, plan.new_outputs, width),
        drift_lines(plan.drift, detailed=True),
        all_diagnostic_lines(_warnings(plan)),
    )


def _warnings(plan: Plan) -> list[Diagnostic]:
    return [each for each in plan.diagnostics if each.severity is Severity.WARNING]
