"""Past updates: the timeline, one update in detail, two compared, and one resource through time."""

from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from engine.api.plans import review_report, review_steps, step_changes, with_parts
from engine.model.events import StepEnded
from engine.model.goal import Outcome
from engine.model.paths import format_path
from engine.model.plan import Kind, Op, Step
from engine.model.update import ACTION_CLUSTER, ACTION_RESOURCE, BROWSER, VIA, Update, UpdateReport
from engine.model.values import Props
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.diff import step_diff
from tui.views.review import ReviewLayout, review_lines
from tui.views.rows import Cells, Label
from tui.views.search import searchable
from tui.views.step_pages import all_diffs, diff_lines, outputs_diff
from tui.views.summary import OP_STYLES, comparison_summary, done_word, result_summary
from tui.views.text import (
    ago,
    duration,
    facts,
    fitted,
    indented,
    joined,
    literal,
    paragraph,
    printable,
    sections,
)
from tui.views.values import body_lines

_BAR = 10
_BAR_OPS = (Op.CREATE, Op.IMPORT, Op.UPDATE, Op.REPLACE, Op.DELETE)
_WIDEST_LABEL = 48


def update_label(update: Update) -> Label:
    return Label(f"{update.version} {kind_words(update)}")


def kind_words(update: Update) -> str:
    if update.restored_version:
        return f"{update.kind} to {update.restored_version}"
    return "import" if update.kind == Kind.IMPORT else update.kind


def update_cells(update: Update, *, marked: bool, user_width: int) -> Cells:
    verdict = literal("✓", "success") if update.succeeded else literal("✗", "error")
    columns = [
        fitted(change_bar(update.counts), _BAR),
        fitted(literal(ago(update.started), "muted"), 10),
        literal(duration(update.seconds).rjust(7), "muted"),
        *([fitted(literal(update.user), user_width)] if user_width else []),
        *([literal(short_commit(update).ljust(8), "accent")] if update.commit else []),
        joined(
            [
                None if update.succeeded else literal("failed", "error"),
                literal(update.message.partition("\n")[0]),
            ]
        )
        or update_summary(update),
    ]
    lead = Text.assemble(("◆" if marked else " ", "accent"), " ", verdict, " ")
    return Cells(lead, Text("  ").join(columns))


def change_bar(counts: Mapping[str, int]) -> Text:
    """Draw a sign for each change, scaled down to fit. Each kind of operation keeps at least one sign."""
    present = {op: counts[op] for op in _BAR_OPS if counts.get(op)}
    total, spare = sum(present.values()), _BAR - len(present)
    sizes = present if total <= _BAR else {op: 1 + count * spare // total for op, count in present.items()}
    return Text.assemble(*((OP_STYLES[op].sign * size, OP_STYLES[op].style) for op, size in sizes.items()))


def update_title(update: Update) -> Text:
    verdict = literal("succeeded", "success") if update.succeeded else literal("failed", "error")
    if update.is_action:
        head = literal(f"Action {update.version} ", "heading")
        return Text.assemble(head, verdict, literal(f": {_action_words(update)}"))
    head = Text.assemble(
        literal(f"Update {update.version} ", "heading"), verdict, f" in {duration(update.seconds)}"
    )
    changes = update_summary(update)
    return Text.assemble(head, ": ", changes) if changes else head


def _action_words(update: Update) -> str:
    """An action's message without its cluster."""
    return update.message.removesuffix(f" on {update.environment.get(ACTION_CLUSTER)}")


def update_summary(update: Update) -> Text:
    """Summarise an update's changes.

    A failed update never says "no changes": a failed step is not counted, but may have changed its object.
    """
    if update.is_action or not (update.succeeded or change_bar(update.counts) or update.state_edits):
        return Text()
    return result_summary(
        update.counts, edits=update.state_edits, outputs=update.changed_outputs, held_back=update.held_back
    )


def review_page(report: UpdateReport, layout: ReviewLayout) -> list[Text]:
    update = report.update
    started = f"{update.started.astimezone():%Y-%m-%d %H:%M:%S}"
    via = "approved in a browser" if update.environment.get(VIA) == BROWSER else ""
    about = joined(
        literal(each, "muted")
        for each in (kind_words(update), started, update.user, via, short_commit(update))
    )
    if update.is_action:
        return sections([about], _action_facts(update), all_diagnostic_lines(report.diagnostics))
    failed = [_ended_heading(each) for each in report.steps if each.outcome is not Outcome.DONE]
    return sections(
        [about, *map(literal, update.message.splitlines())], failed, report_review(report, layout)
    )


def _action_facts(update: Update) -> list[Text]:
    return facts([("action", _action_words(update)), ("cluster", update.environment.get(ACTION_CLUSTER, ""))])


def report_review(report: UpdateReport, layout: ReviewLayout) -> list[Text]:
    if report.update.is_action:
        return []
    review = review_report(report)
    # Pulumi's history doesn't say what held data, or what was deleted first.
    with_effect = "stackdeck.kind" in report.update.environment
    return (
        review_lines(review, layout, with_effect=with_effect)
        if review.edits or report.update.succeeded
        else []
    )


def changes_page(report: UpdateReport, width: int) -> list[Text]:
    done = [ended.step for ended in report.steps if ended.outcome is Outcome.DONE]
    failed = [ended for ended in report.steps if ended.outcome is not Outcome.DONE]
    return sections(
        *([_ended_heading(each), *indented(diff_lines(step_diff(each.step), width - 2))] for each in failed),
        all_diffs([step for step in done if step.op is not Op.DELETE_REPLACED], width),
    ) or [literal("No resource was changed.", "muted")]


def report_content(report: UpdateReport) -> str:
    """Return the text in which a search finds an update: its resources, their changed values, and its messages."""
    steps = with_parts(ended.step for ended in report.steps)
    changes = [[format_path(each.named), each.old, each.new] for step in steps for each in step_changes(step)]
    labels = [step.urn.label for step in steps if step.is_notable]
    return searchable(labels, changes, [each.message for each in report.diagnostics])


def _ended_heading(ended: StepEnded) -> Text:
    op_style, style = OP_STYLES[ended.step.op], "error" if ended.outcome is Outcome.FAILED else "muted"
    what = literal(f"{op_style.sign} {op_style.planned} {ended.step.urn.label} ")
    return Text.assemble(
        what, (str(ended.outcome), style), literal(f": {' '.join(ended.detail.split())}", "muted")
    )


def outputs_page(report: UpdateReport) -> list[Text]:
    return (
        list(body_lines(report.outputs))
        if report.outputs
        else [literal("The update has no outputs.", "muted")]
    )


def errors_page(report: UpdateReport) -> list[Text]:
    return all_diagnostic_lines(report.diagnostics) or [literal("No errors, warnings or output.", "muted")]


def waterfall(report: UpdateReport, width: int) -> list[Text]:
    """A bar for each step that took time, on the scale of the whole update."""
    timed = sorted((each for each in report.steps if each.seconds), key=lambda each: each.started)
    if not timed:
        return [literal("No step was timed. Pulumi's history doesn't record step times.", "muted")]
    total = max(report.update.seconds, *(each.started + each.seconds for each in timed))
    opening = "program and checks"
    names = max(len(opening), *(cell_len(printable(each.step.urn.label)) for each in timed)) + 2
    names = min(names, _WIDEST_LABEL, width // 2)
    track = max(4, width - names - 12)

    def line(label: Text, start: float, seconds: float, style: str) -> Text:
        left = min(round(start / total * track), track - 1)
        length = max(1, min(round(seconds / total * track), track - left))
        bar = Text.assemble(("┈" * left, "guide"), ("━" * length, style), " " * (track - left - length))
        return Text.assemble(fitted(label, names), " ", bar, (duration(seconds).rjust(11), "muted"))

    lines = [line(literal(f"  {opening}", "muted"), 0, timed[0].started, "muted")]
    for each in timed:
        op_style, failed = OP_STYLES[each.step.op], each.outcome is Outcome.FAILED
        sign, style = ("✗", "error") if failed else (op_style.sign, op_style.style)
        lines.append(
            line(
                Text.assemble((sign, style), " ", literal(each.step.urn.label)),
                each.started,
                each.seconds,
                style,
            )
        )
    return [*lines, line(literal("  total", "heading"), 0, total, "accent")]


def comparison_review(steps: Sequence[Step], before: Props, after: Props, layout: ReviewLayout) -> list[Text]:
    lines = review_lines(review_steps(steps, before, after), layout, with_effect=False)
    return sections([comparison_summary(steps, before, after)], lines)


def comparison_diffs(steps: Sequence[Step], before: Props, after: Props, width: int) -> list[Text]:
    return sections(all_diffs(steps, width), outputs_diff(before, after, width))


def resource_history(urn: str, reports: Iterable[UpdateReport], width: int) -> list[Text]:
    """List one resource's changes, following it back through renames. `reports` are newest first."""
    blocks = []
    for report in reports:
        if _is_action_on(report.update, urn):
            about_action = (
                literal(each, "muted") for each in (ago(report.update.started), report.update.user)
            )
            verdict = None if report.update.succeeded else literal("failed", "error")
            head = joined([literal(f"Action {report.update.version}", "heading"), verdict, *about_action])
            blocks.append([head, *indented(_action_facts(report.update))])
        for ended in (each for each in reversed(report.steps) if each.step.urn == urn):
            step, update = ended.step, report.update
            if step.op is Op.DELETE_REPLACED:
                continue
            done = ended.outcome is Outcome.DONE
            word = literal(
                done_word(step) if done else str(ended.outcome), OP_STYLES[step.op].style if done else "error"
            )
            about = (literal(each, "muted") for each in (ago(update.started), update.user, update.message))
            head = joined([literal(f"Update {update.version}", "heading"), word, *about])
            remarks = [
                line for each in (ended.detail, *step.notes) if each for line in paragraph(each, "muted")
            ]
            diff = diff_lines(step_diff(step), width) if step.old and step.new else []
            blocks.append([head, *indented(remarks), *diff])
            urn = step.old.urn if step.old and done else urn
    return sections(*blocks) or [literal("No update in the history has changed it.", "muted")]


def _is_action_on(update: Update, urn: str) -> bool:
    """The stack may have been renamed since, so its name in the URN doesn't count."""
    recorded = update.environment.get(ACTION_RESOURCE, "")
    return update.is_action and recorded.partition("::")[2] == urn.partition("::")[2]


def short_commit(update: Update) -> str:
    return f"{update.commit[:7]}*" if update.dirty else update.commit[:7]
