"""Drift, in a row and in detail."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from engine.model.drift import Drift, FieldDrift
from tui.views.diff import unified, value_diff
from tui.views.text import and_more, indented, literal

UNDONE = "Drift that this plan undoes"
_FIELDS_NAMED = 3


def drift_words(drift: Drift) -> str:
    """`spec.replicas changed by kubectl`."""
    if drift.missing:
        return "missing"
    names = and_more([each.field for each in drift.fields], _FIELDS_NAMED)
    managers = ", ".join(dict.fromkeys(each.manager for each in drift.fields if each.manager))
    return f"{names} changed" + (f" by {managers}" if managers else "")


def field_lines(fields: Iterable[FieldDrift]) -> list[Text]:
    """Diff each field from its recorded value to its live value."""
    lines = []
    for each in fields:
        first, *rest = unified(value_diff(each.field, each.recorded, each.live)) or [literal(each.field)]
        who = f"by {each.manager}" if each.manager else "by an unknown manager"
        lines += [Text.assemble(first, literal(f"  {who}", "warning")), *rest]
    return lines


def drift_lines(drift: Sequence[Drift], *, detailed: bool = False) -> list[Text]:
    """A plan's drift: what the update leaves, then what it undoes."""
    lines = []
    for reverted, heading in (False, "Drift that this plan leaves"), (True, UNDONE):
        group = [each for each in drift if each.reverted == reverted]
        lines += [literal(heading, "heading")] if group else []
        for each in group:
            sign = literal("! " if each.missing else "~ ", "warning")
            lines.append(
                Text.assemble(sign, literal(each.urn.label), literal(f"  {drift_words(each)}", "warning"))
            )
            lines += indented(field_lines(each.fields), "    ") if detailed else []
    return lines
