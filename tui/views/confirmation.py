"""What is said about a plan as a whole, in the confirm dialog and wherever else it is reviewed."""

from collections.abc import Iterable

from rich.text import Text

from engine.model.diagnostic import Severity
from engine.model.plan import Plan, Target
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.drift import drift_lines
from tui.views.step_pages import all_diffs, outputs_diff
from tui.views.summary import plan_summary
from tui.views.text import facts, plural, sections


def target_words(targets: Iterable[Target]) -> str:
    return ", ".join(dict.fromkeys(target.label for target in targets))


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


def plan_details(plan: Plan, width: int) -> list[Text]:
    changes = [step for step in plan.steps if (step.is_change or step.edits_state) and not step.is_hidden]
    dangerous = [step for step in changes if step.is_destructive]
    others = [step for step in changes if not step.is_destructive]
    return sections(
        all_diffs(dangerous, width),
        all_diffs(others, width),
        outputs_diff(plan.old_outputs, plan.new_outputs, width),
        drift_lines(plan.drift, detailed=True),
        warning_lines(plan),
    )


def warning_lines(plan: Plan) -> list[Text]:
    return all_diagnostic_lines(each for each in plan.diagnostics if each.severity is Severity.WARNING)
