"""Plans and comparisons as Markdown, for a comment on a pull request.

Users' text is only ever in a code block, a code span or escaped HTML, where GitHub makes no link, mention or markup.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from engine.api.plans import review_plan
from engine.model.comparison import Comparison
from engine.model.plan import Plan, Step
from tui.views.comparison import ComparisonLayout, comparison_lines, direction, folded_lines, resource_diffs
from tui.views.confirmation import plan_review, target_noun, target_words
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.diff import step_diff, unified
from tui.views.git import checkout_label
from tui.views.review import ReviewLayout
from tui.views.step_pages import step_heading, step_remarks
from tui.views.summary import plan_summary, plan_title
from tui.views.text import plural, printable
from tui.views.tree import step_nodes

MAX_CHARACTERS = 65_536
"""GitHub's limit for a comment."""
_ROOM_FOR_COUNTS = 200
_MAX_DIFF_CHARACTERS = 8_000
_MAX_LINE = 500
_WIDTH = 100
_INDENTED_SIGN = re.compile(r"^( +)([-+])(?= )")


def plan_markdown(plans: Sequence[Plan], introduction: str = "") -> str:
    """Write each plan's edits, and below them as many of the resources' diffs as fit."""
    room = MAX_CHARACTERS - _length(introduction) - _ROOM_FOR_COUNTS
    reviews = []
    for number, plan in enumerate(plans):
        reviews.append(_review(plan, room // (len(plans) - number)))
        room -= _length(reviews[-1])
    parts, left_out = [introduction], 0
    for plan, review in zip(plans, reviews, strict=True):
        parts.append(review)
        for step in _changes(plan):
            details = "" if left_out else _details(step)
            if details and _length(details) <= room:
                parts.append(details)
                room -= _length(details)
            else:
                left_out += 1
    if left_out:
        parts.append(f"Left out to fit a comment: the diffs of {plural(left_out, 'resource')}.\n")
    return "".join(parts)


def code_block(lines: Iterable[Text]) -> str:
    return _block(lines, _MAX_DIFF_CHARACTERS)


def comparison_markdown(comparison: Comparison) -> str:
    """Write a comparison, and below it as much of the resources and of the folded differences as fits."""
    text = f"### Comparison of {code_span(comparison.project)}: {code_span(direction(comparison))}\n\n"
    text += _block(comparison_lines(comparison, ComparisonLayout(_WIDTH)), MAX_CHARACTERS // 2)
    room = (MAX_CHARACTERS - _length(text)) // 2 - _ROOM_FOR_COUNTS
    diffs = resource_diffs(comparison, comparison.steps)
    for summary, lines in ("Each resource", diffs), ("Folded", folded_lines(comparison)):
        if lines:
            text += f"<details><summary>{summary}</summary>\n\n{_block(lines, room)}</details>\n\n"
    return text


def code_span(text: str) -> str:
    text = printable(text)[:_MAX_LINE]
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _review(plan: Plan, room: int) -> str:
    cluster = target_words(plan.basis.targets.values())
    facts = ["**The preview failed**" if plan.errors else plan_summary(plan).plain]
    facts += [f"{target_noun(plan.basis.targets.values())} {code_span(cluster)}"] if cluster else []
    facts += [code_span(checkout_label(plan.git.checkout).plain)] if plan.git else []
    facts += [f"plan {code_span(plan.id[:12])}"] if plan.id else []
    head = f"### {plan_title(plan, code_span)}\n\n{' · '.join(facts)}\n\n"
    if plan.errors:
        lines = all_diagnostic_lines(plan.errors)
    else:
        lines = plan_review(plan, review_plan(plan), ReviewLayout(_WIDTH)).lines
    return head + _block(lines, room - _length(head))


def _changes(plan: Plan) -> Iterator[Step]:
    """Yield the changed resources, with deletes and replacements first."""
    steps = [node.item for node in step_nodes(() if plan.errors else plan.steps) if node.item.is_notable]
    yield from sorted(steps, key=lambda step: (not step.holds_data, not step.is_destructive))


def _details(step: Step) -> str:
    summary = html.escape(step_heading(step).plain[:_MAX_LINE])
    body = _block([*step_remarks(step), *unified(step_diff(step))], _MAX_DIFF_CHARACTERS)
    return f"<details><summary><code>{summary}</code></summary>\n\n{body}</details>\n\n"


def _block(lines: Iterable[Text], room: int) -> str:
    """Fence as many of the lines as fit into `room`, and count the rest."""
    # GitHub colours a line by its first character.
    texts = [_INDENTED_SIGN.sub(r"\2\1", _cut(line.plain.rstrip())) for line in lines]
    fence = _fence("\n".join(texts), 3)
    room -= 2 * len(fence) + _ROOM_FOR_COUNTS
    for count, text in enumerate(texts):
        room -= _length(text) + 1
        if room < 0:
            texts[count:] = [f"… {plural(len(texts) - count, 'more line')}, left out to fit a comment"]
            break
    return f"{fence}diff\n" + "".join(f"{text}\n" for text in texts) + f"{fence}\n\n" if texts else ""


def _cut(text: str) -> str:
    rest = len(text) - _MAX_LINE
    return f"{text[:_MAX_LINE]} … {plural(rest, 'more character')}" if rest > 0 else text


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _length(text: str) -> int:
    """Count in UTF-16 units, the larger of the two ways in which characters are counted."""
    return len(text.encode("utf-16-le")) // 2
