"""What is said about several stacks at once: their plans in order, and what was and wasn't done."""

from collections.abc import Mapping

from rich.text import Text

from engine.api.plans import review_plan
from engine.model.references import StackName
from engine.platform.previews import PlatformPlan, writes_state
from engine.platform.updates import StackOutcome, StackResult
from tui.views.confirmation import PlanReview, plan_details, plan_review, target_words
from tui.views.history import update_summary
from tui.views.review import ReviewLayout
from tui.views.summary import plan_summary
from tui.views.text import facts, indented, joined, literal, sections

OUTCOMES = {
    StackOutcome.SUCCEEDED: ("updated", "success"),
    StackOutcome.UNCHANGED: ("unchanged", "muted"),
    StackOutcome.FAILED: ("failed", "error"),
    StackOutcome.SKIPPED: ("not started", "warning"),
}
"""The word and the style of each."""


def planned_words(planned: PlatformPlan, name: StackName) -> Text:
    if name in planned.failures:
        return joined([literal("left out", "error"), literal(planned.failures[name].headline)])
    if planned.errors(name):
        return literal("the preview failed", "error")
    if blocker := planned.blocker(name):
        return literal(f"it waits for {blocker}, which can't be updated", "warning")
    plan = planned.plans[name]
    condition = f"after {', '.join(map(str, plan.conditional_on))}" if plan.conditional_on else ""
    if plan.has_work:
        return joined([plan_summary(plan), literal(condition, "warning")])
    return joined(
        [plan_summary(plan), literal("only its state is updated", "muted") if writes_state(plan) else None]
    )


def plans_table(planned: PlatformPlan) -> list[Text]:
    return facts((str(name), planned_words(planned, name)) for name in planned.names)


def platform_review(planned: PlatformPlan, width: int) -> PlanReview:
    """Lay out the reviews of the stacks that have something to apply, in their order."""
    lines: list[Text] = []
    losses_end = 0
    for name, plan in planned.changing.items():
        if not plan.has_work:
            continue
        review = plan_review(plan, review_plan(plan), ReviewLayout(width and width - 2))
        cluster = literal(target_words(plan.basis.targets.values()), "muted")
        lines += [*([Text()] if lines else []), joined([literal(str(name), "shortcut"), cluster])]
        losses_end = len(lines) + review.losses_end if review.losses_end else losses_end
        lines += indented(review.lines)
    return PlanReview(lines, losses_end)


def result_words(result: StackResult) -> Text:
    done = update_summary(result.report.update) if result.report else None
    reason = literal(result.reason.partition("\n")[0], "muted")
    match result.outcome:
        case StackOutcome.SUCCEEDED:
            return joined([literal("succeeded", "success"), done])
        case StackOutcome.UNCHANGED:
            return literal("no changes", "muted")
        case StackOutcome.FAILED:
            return joined([literal("failed", "error"), done, reason])
    return joined([literal("not started", "warning"), reason])


def results_table(planned: PlatformPlan, results: Mapping[StackName, StackResult]) -> list[Text]:
    return facts((str(name), result_words(results[name])) for name in planned.names if name in results)


def platform_details(planned: PlatformPlan, width: int) -> list[Text]:
    return sections(
        *(
            [literal(str(name), "shortcut"), *plan_details(plan, width)]
            for name, plan in planned.changing.items()
        )
    )
