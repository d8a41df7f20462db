"""The details of the grid's current cell."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from engine.api.plans import review_plan
from engine.model.git import short_id
from engine.model.plan import Plan
from engine.model.references import StackName
from tui.models.grid import GridModel
from tui.models.grid_cell import Cell
from tui.preferences.keys import Keymap
from tui.views.confirmation import plan_review, target_noun, target_words
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.history import update_title
from tui.views.platform import result_words
from tui.views.review import ReviewLayout
from tui.views.step_rows import activity_text
from tui.views.summary import plan_summary
from tui.views.text import ago, facts, indented, joined, literal, offer, plural, sections


class Consequence(NamedTuple):
    """A consumer's plan that is conditional on the stack under the cursor."""

    name: StackName
    plan: Plan


def consequences(model: GridModel, producer: StackName) -> tuple[Consequence, ...]:
    plans = ((cell.name, cell.plan) for cell in model.consumers(producer))
    return tuple(Consequence(name, plan) for name, plan in plans if plan and producer in plan.conditional_on)


def review_page(
    before: list[Text], plan: Plan | None, following: Sequence[Consequence], after: list[Text], width: int
) -> list[Text]:
    own = plan_review(plan, review_plan(plan), ReviewLayout(width)).lines if plan else []
    return sections(before, own, *(_consequence_lines(each, width) for each in following), after)


def _consequence_lines(consequence: Consequence, width: int) -> list[Text]:
    name, plan = consequence
    title = Text.assemble(("Then ", "muted"), literal(str(name), "shortcut"))
    if not plan.has_work:
        return [joined([title, plan_summary(plan)])]
    review = plan_review(plan, review_plan(plan), ReviewLayout(width and width - 2), with_condition=False)
    return [title, *indented(review.lines)]


def alert_lines(model: GridModel, cell: Cell, keys: Keymap) -> list[Text]:
    """What goes above the review: the running update, a failure, or how to get a plan."""
    run = model.run
    own = run.stacks.get(cell.name) if run else None
    if own and run and run.is_pending(cell.name):
        running = (each for each in own.activity.values() if each.outcome is None)
        steps = facts((each.step.urn.label, activity_text(each)) for each in running)
        return sections(all_diagnostic_lines(own.errors), steps)
    result = run.results.get(cell.name) if run else None
    ended = (
        [result_words(result), *all_diagnostic_lines(own.errors if own else ())]
        if result and not result.is_done
        else []
    )
    if cell.failure:
        fix = (
            offer(keys["fix"], "enter it") if cell.lacks_passphrase else offer(keys["open"], "open the stack")
        )
        return sections(ended, [*all_diagnostic_lines(cell.failure.errors), fix])
    ways = [offer(keys["open"], "open and plan it"), offer(keys["preview_again"], "plan all")]
    return sections(ended, [] if cell.planner else [joined([literal("Not planned yet", "heading"), *ways])])


def stack_facts(model: GridModel, cell: Cell) -> list[Text]:
    overview, plan = cell.overview, cell.plan
    last = overview.last_update
    readers = (
        f"{each.name}{'' if each.planner else ' (not planned)'}" for each in model.consumers(cell.name)
    )
    return facts(
        [
            ("locked by", literal(str(overview.active_holder), "warning") if overview.active_holder else ""),
            ("interrupted", "Open the stack to recover it." if overview.needs_recovery else ""),
            *_health_facts(cell),
            (
                "last update",
                joined([update_title(last), literal(last.user), literal(ago(last.started))]) if last else "",
            ),
            ("git", _git_words(cell)),
            ("reads", ", ".join(sorted(map(str, cell.reads)))),
            ("read by", ", ".join(sorted(readers))),
            (
                target_noun(plan.basis.targets.values() if plan else ()),
                target_words(plan.basis.targets.values()) if plan else "",
            ),
            ("guarded", "Every approval takes the stack's name." if cell.is_guarded else ""),
        ]
    )


def _health_facts(cell: Cell) -> list[tuple[str, str | Text]]:
    if not cell.overview.resources:
        return []
    resources = plural(cell.overview.resources, "resource")
    if cell.objects is None:
        unready = f", of which {cell.overview.unready:,} never became ready" if cell.overview.unready else ""
        return [("state", f"{resources}{unready}")]
    lines: list[tuple[str, str | Text]] = [
        *(("failing", literal(line, "error")) for line in cell.objects.failing),
        *(("not read", literal(line, "warning")) for line in cell.objects.problems),
    ]
    return [*lines, ("state", resources if lines else f"{resources}, and none is failing")]


def _git_words(cell: Cell) -> str:
    commit, last, behind = cell.overview.deployed_commit, cell.overview.last_update, cell.commits_behind
    dirty = " with uncommitted changes" if last and last.commit == commit and last.dirty else ""
    since = (
        ""
        if behind is None
        else f", {plural(behind, 'commit') if behind else 'no commit'} to its folder since"
    )
    return commit and f"deployed from {short_id(commit)}{dirty}{since}"
