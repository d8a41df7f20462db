"""Drift, in a row and in detail."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from engine.model.drift import Drift, FieldDrift
from engine.model.paths import ListEntry, NamedPath, format_path
from tui.views.diff import unified, value_diff
from tui.views.edits import short_path, value_pair
from tui.views.text import and_more, indented, literal

UNDONE = "Drift that this plan undoes"
_FIELDS_NAMED = 3
_WIDEST_VALUES = 40


def drift_words(drift: Drift) -> str:
    """`spec.replicas changed by kubectl`."""
    if drift.missing:
        return "missing"
    names = and_more([format_path(_from_container(each.path)) for each in drift.fields], _FIELDS_NAMED)
    managers = ", ".join(dict.fromkeys(each.manager for each in drift.fields if each.manager))
    return f"{names} changed" + (f" by {managers}" if managers else "")


def _from_container(path: NamedPath) -> NamedPath:
    """Drop the `spec.template.spec` before a named container or volume."""
    for at in range(len(path) - 4):
        if path[at : at + 3] == ("spec", "template", "spec") and isinstance(path[at + 4], ListEntry):
            return (*path[:at], *path[at + 3 :])
    return path


def drift_summary(type_: str, fields: Sequence[FieldDrift]) -> Text:
    """`drift in app: env[LOG_LEVEL]  info → debug`, for the row of a resource."""
    names = and_more([short_path(type_, each.path) for each in fields], 1)
    return Text.assemble(literal(f"drift in {names}", "update"), _values(fields))


def _values(fields: Sequence[FieldDrift]) -> Text:
    """The values of a single field, if they are short."""
    pair = value_pair(fields[0].recorded, fields[0].live) if len(fields) == 1 else Text()
    return Text.assemble("  ", pair) if 0 < pair.cell_len <= _WIDEST_VALUES else Text()


def field_lines(fields: Iterable[FieldDrift]) -> list[Text]:
    """Diff each field from its recorded value to its live value."""
    lines = []
    for each in fields:
        label = format_path(_from_container(each.path))
        first, *rest = unified(value_diff(label, each.recorded, each.live)) or [literal(label)]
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
            words = literal(f"  {drift_words(each)}", "warning")
            lines.append(
                Text.assemble(sign, literal(each.urn.label), words, "" if detailed else _values(each.fields))
            )
            lines += indented(field_lines(each.fields), "    ") if detailed else []
    return lines
