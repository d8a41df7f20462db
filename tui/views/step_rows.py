"""A step as a row of the preview, before, during and after an update."""

import time
from collections.abc import Container, Sequence
from dataclasses import dataclass

from rich.text import Text

from engine.model.goal import Outcome
from engine.model.parts import is_part
from engine.model.plan import Step
from engine.model.urn import Urn
from tui.models.ticks import Ticks, is_tickable
from tui.models.update import Activity
from tui.views.rows import Cells
from tui.views.summary import OP_STYLES, done_word, planned_word
from tui.views.text import duration, joined, literal

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
LEAD_WIDTH = 6
BOX_WIDTH = 3


@dataclass(frozen=True, slots=True)
class Group:
    """The changes inside a root, a component or a release."""

    counts: Text
    tickable: Sequence[Urn]


def spinner() -> str:
    return _SPINNER[int(time.monotonic() * 10) % len(_SPINNER)]


def tick_box(urns: Sequence[Urn], unticked: Container[Urn]) -> Text:
    ticked = sum(urn not in unticked for urn in urns)
    return literal("[x]" if ticked == len(urns) else "[-]", "accent") if ticked else literal("[ ]", "muted")


def planned_cells(
    step: Step,
    ticks: Ticks | None,
    *,
    group: Group | None = None,
    marked: bool = False,
    remark: Text | None = None,
    summary: Sequence[Text] = (),
    has_drift: bool = False,
) -> Cells:
    """Return a step's cells before an update. `remark` follows the status. Unticked drift gets an empty box."""
    urns = (
        group.tickable
        if group
        else [step.urn]
        if ticks and step.urn in ticks.tickable and is_tickable(step)
        else []
    )
    box = (
        tick_box(urns, ticks.unticked) if ticks and urns else literal("[ ]" if has_drift else "   ", "muted")
    )
    left_out = ticks is not None and step.urn in ticks.unticked
    reason = ticks.reasons.get(step.urn, "") if ticks else ""
    word = literal(planned_word(step), "muted" if left_out else _style(step))
    data = literal("holds data", "warning") if step.holds_data and step.is_destructive else None
    mark = literal("● edited" if step.is_change else "● undone", "accent") if marked else None
    word, counts = literal(reason, "warning") if reason else word, group.counts if group else None
    full = joined([word, data, remark, mark, counts])
    fuller = [*(joined([full, each]) for each in summary), full, joined([word, data, remark, counts])]
    # The sign says what the step does, so where there is little room a caution takes the word's place.
    status = data or remark or (word if reason else counts or word)
    quiet = left_out or not (step.is_notable or has_drift or group)
    return Cells(Text.assemble(box, " ", sign_of_step(step), " "), status, "muted" if quiet else "", fuller)


def active_cells(step: Step, activity: Activity | None, *, included: bool) -> Cells:
    """Return a step's cells while the update runs."""
    if activity is None:
        left_out = "held back" if step.is_change and not is_part(step.record) else ""
        waiting = literal("queued" if included else left_out, "muted")
        return Cells(Text.assemble("    ", sign_of_step(step), " "), waiting, "" if included else "muted")
    marks = {None: (spinner(), "accent"), Outcome.DONE: ("✓", "success"), Outcome.FAILED: ("✗", "error")}
    mark = marks.get(activity.outcome, ("–", "muted"))
    return Cells(Text.assemble(" ", mark, "  ", sign_of_step(step), " "), activity_text(activity))


def activity_text(activity: Activity) -> Text:
    op_style = OP_STYLES[activity.step.op]
    if activity.outcome is None:
        # The part in parentheses is shown only in the details.
        doing = activity.status.partition(" (")[0] or activity.said or op_style.running
        return Text.assemble(
            (f"{time.monotonic() - activity.since:.0f} s ", "muted"), literal(doing, op_style.style)
        )
    if activity.outcome is Outcome.DONE:
        took = f" {duration(activity.seconds)}" if activity.seconds else ""
        return Text.assemble(
            (done_word(activity.step) if activity.step.is_change else "recorded", op_style.style),
            (took, "muted"),
        )
    style = "error" if activity.outcome is Outcome.FAILED else "muted"
    return Text.assemble(
        (str(activity.outcome), style), literal(f": {activity.status}".partition("\n")[0], "muted")
    )


def _style(step: Step) -> str:
    if step.is_undetermined:
        return "unknown"
    return "update" if step.edits_state else OP_STYLES[step.op].style


def sign_of_step(step: Step) -> Text:
    if step.is_undetermined:
        return literal("?", _style(step))
    return literal("≈" if step.edits_state else OP_STYLES[step.op].sign, _style(step))
