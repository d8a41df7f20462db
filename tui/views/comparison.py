"""A comparison of two stacks as lines. The command, its Markdown and the screen all show these."""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from engine.model.comparison import (
    Comparison,
    ConfigValue,
    Folded,
    Noise,
    Place,
    Section,
    Verdict,
    config_name,
)
from engine.model.paths import PropertyPath, format_path
from engine.model.plan import Op, Step
from engine.model.review import Edit, Subject
from engine.model.values import ABSENT, MASK, Secret, Value
from tui.views import edits as words
from tui.views.diff import text_diff, unified
from tui.views.review import ReviewLine
from tui.views.text import fitted, indented, joined, literal, plural, sections, selectable
from tui.views.values import body_lines, is_leaf, leaf_text

_GAP = "  "
_WIDEST_COLUMN = 28
_WIDEST_VALUE = 72
_NAMES_IN_TAG = 3


@dataclass(frozen=True, slots=True)
class ConfigLine:
    """The key of a config value's selectable line."""

    path: PropertyPath


@dataclass(frozen=True, slots=True)
class ComparisonLayout:
    width: int = 0
    """Zero for no limit."""
    opened: Container[Hashable] = ()
    """The differences whose resources are listed."""
    ticked: Container[PropertyPath] | None = None
    """None for no tick boxes."""


def direction(comparison: Comparison) -> str:
    return f"{comparison.source} → {comparison.target}"


def headline(comparison: Comparison) -> Text:
    """`dev → prod · 3 differences`."""
    count = plural(comparison.count, "difference")
    if not comparison.count:
        is_complete = not comparison.count_secrets(Verdict.NOT_COMPARED)
        count = "no differences" if is_complete else "no known differences"
    empty = (literal(f"{name} is not deployed", "warning") for name in comparison.undeployed)
    return joined([literal(direction(comparison), "heading"), literal(count, "heading"), *empty])


def comparison_lines(comparison: Comparison, layout: ComparisonLayout | None = None) -> list[Text]:
    layout = layout or ComparisonLayout()
    lines = [headline(comparison)]
    for section in Section.CONFIG, Section.RESOURCES, Section.OUTPUTS:
        if body := section_lines(comparison, section, layout):
            lines += [literal(section.capitalize(), "heading"), *body]
    return sections(lines, list(_totals(comparison)))


def section_lines(comparison: Comparison, section: Section, layout: ComparisonLayout) -> list[Text]:
    if section is Section.CONFIG:
        return config_lines(comparison, comparison.config, layout)
    return edit_lines(comparison, edits_in(comparison, section), layout)


def edits_in(comparison: Comparison, section: Section) -> list[Edit]:
    wants_outputs = section is Section.OUTPUTS
    return [edit for edit in comparison.review.edits if (edit.subject is Subject.OUTPUT) == wants_outputs]


def _totals(comparison: Comparison) -> Iterator[Text]:
    if unknown := comparison.count_secrets(Verdict.NOT_COMPARED):
        yield literal(
            f"{plural(unknown, 'secret')} can't be compared without the passphrase or key", "warning"
        )
    if same := comparison.count_secrets(Verdict.SAME):
        yield literal(f"{plural(same, 'secret')} {'is' if same == 1 else 'are'} the same", "muted")
    if comparison.folded:
        counts = Counter(each.noise for each in comparison.folded)
        kinds = ", ".join(f"{counts[noise]:,} by {noise}" for noise in Noise if counts[noise])
        yield literal(f"{len(comparison.folded):,} folded: {kinds}", "muted")


# Values


def only_in(comparison: Comparison, *, source: bool) -> Text:
    name, style = (comparison.source, "delete") if source else (comparison.target, "create")
    return literal(f"only in {name}", style)


def _pair(comparison: Comparison, source: Value, target: Value, *, in_full: bool = False) -> Text:
    """`1 → 3`, or `only in prod: 3`. Values that don't fit are left to the lines below."""
    if source is ABSENT or target is ABSENT:
        value, side = target if source is ABSENT else source, only_in(comparison, source=target is ABSENT)
        return Text.assemble(side, ": ", leaf_text(value)) if _fits(value) else side
    if isinstance(source, Secret) and isinstance(target, Secret):
        return _secret(Verdict.DIFFERS)
    return words.value_pair(source, target, in_full=in_full)


def _fits(value: Value) -> bool:
    return is_leaf(value) and len(leaf_text(value)) <= _WIDEST_VALUE


def _secret(verdict: Verdict) -> Text:
    style = {Verdict.SAME: "muted", Verdict.DIFFERS: "update", Verdict.NOT_COMPARED: "warning"}[verdict]
    return Text.assemble(literal(MASK, "secret"), " ", literal(verdict, style))


def _columns(rows: Sequence[Sequence[Text]], width: int) -> Iterator[list[Text]]:
    """Lay out each row in columns. What doesn't fit into `width` goes onto further lines."""
    widths = [
        max((cell.cell_len for cell in column if cell.cell_len <= _WIDEST_COLUMN), default=0)
        for column in zip(*rows, strict=True)
    ]
    for row in rows:
        cells = [fitted(cell, max(cell.cell_len, size)) for cell, size in zip(row, widths, strict=True)]
        aligned = Text(_GAP).join(cell for cell in cells if cell)
        aligned.rstrip()
        if not width or aligned.cell_len <= width:
            yield [aligned]
            continue
        lines = [row[0]]
        for cell in filter(None, row[1:]):
            if lines[-1].cell_len + len(_GAP) + cell.cell_len <= width:
                lines[-1] = Text.assemble(lines[-1], _GAP, cell)
            else:
                lines.append(Text.assemble("    ", cell))
        yield lines


# Config


def config_status(comparison: Comparison, value: ConfigValue) -> Text:
    if value.verdict is Verdict.DIFFERS:
        status = _pair(comparison, value.source, value.target, in_full=True)
        status = status or literal("differs", "update")
    else:
        status = _secret(value.verdict)
    note = value.secret_only_in and f"a secret only in {value.secret_only_in}"
    return joined([status, literal(note, "warning")])


def config_box(values: Sequence[ConfigValue], ticked: Container[PropertyPath]) -> Text:
    """The tick box for some config values. Those that are the same can't be ticked."""
    states = [each.path in ticked for each in values if each.verdict is not Verdict.SAME]
    if any(states):
        return literal("[x] " if all(states) else "[-] ", "accent")
    return literal("[ ] " if states else "    ", "muted")


def config_lines(
    comparison: Comparison, values: Sequence[ConfigValue], layout: ComparisonLayout
) -> list[Text]:
    def name(value: ConfigValue) -> Text:
        box = Text("  ") if layout.ticked is None else config_box([value], layout.ticked)
        return box + literal(value.name, "key")

    lines = []
    rows = [(name(each), config_status(comparison, each)) for each in values]
    for value, (first, *rest) in zip(values, _columns(rows, layout.width), strict=True):
        lines += [selectable(first, ConfigLine(value.path)), *rest, *indented(_config_body(value), "      ")]
    return lines


def _config_body(value: ConfigValue) -> list[Text]:
    source, target = value.source, value.target
    if source is ABSENT or target is ABSENT:
        present = target if source is ABSENT else source
        return [] if _fits(present) else list(body_lines(present))
    if value.verdict is not Verdict.DIFFERS or words.value_pair(source, target, in_full=True):
        return []
    if source == target:
        return [literal("a secret in it differs", "muted")]
    return unified(list(text_diff(source, target)))


def copy_lines(comparison: Comparison, values: Sequence[ConfigValue]) -> list[Text]:
    """Say what a copy does to the target's file."""

    def effect(value: ConfigValue) -> Text:
        if value.source is ABSENT:
            return literal("is removed", "delete")
        if value.secret_only_in == comparison.target:
            return literal(f"becomes the plain value of {comparison.source}, and stays a secret", "warning")
        if isinstance(value.source, Secret):
            return literal(f"becomes the secret of {comparison.source}", "secret")
        if not _fits(value.source):
            return literal(f"becomes as in {comparison.source}")
        was = Text.assemble((", was ", "muted"), leaf_text(value.target))
        is_shown = value.target is not ABSENT and _fits(value.target)
        return Text.assemble("becomes ", leaf_text(value.source, "create"), was if is_shown else "")

    return [line for (line,) in _columns([(literal(each.name, "key"), effect(each)) for each in values], 0)]


# Resources and outputs


def edit_lines(comparison: Comparison, edits: Sequence[Edit], layout: ComparisonLayout) -> list[Text]:
    digits = max((len(f"{len(edit.occurrences):,}") for edit in edits), default=0)
    rows = [_edit_cells(comparison, edit, digits) for edit in edits]
    lines = []
    for edit, (first, *rest) in zip(edits, _columns(rows, layout.width), strict=True):
        key = ReviewLine((edit.type, edit.path, edit.occurrences[0].key, edit.occurrences[0].lines), edit)
        below = _resources_of(comparison, edit) if key in layout.opened else words.value_body(edit)
        lines += [selectable(first, key), *rest, *indented(below, "      ")]
    return lines


def _edit_cells(comparison: Comparison, edit: Edit, digits: int) -> tuple[Text, Text, Text, Text]:
    count = len(edit.occurrences)
    start = literal(f"  {count:>{digits},}× ", "heading") + literal(words.kind_of(edit))
    if edit.subject is Subject.RESOURCE:
        side = only_in(comparison, source=edit.op is Op.DELETE)
        return start, side, literal(words.names_of(edit.urns, _NAMES_IN_TAG), "muted"), Text()
    shown = edit.occurrences[0] if count == 1 else edit
    values = Text() if edit.subject is Subject.TEXT else _pair(comparison, shown.old, shown.new)
    return start, literal(words.label_of(edit), "key"), values, words.tag_of(edit)


def _resources_of(comparison: Comparison, edit: Edit) -> list[Text]:
    lines = []
    for each in edit.occurrences:
        name = format_path(each.named) if edit.subject is Subject.OUTPUT else each.urn.name
        has_pair = edit.subject in (Subject.PROPERTY, Subject.OUTPUT)
        values = _pair(comparison, each.old, each.new, in_full=True) if has_pair else Text()
        lines += [Text.assemble(literal(name), _GAP, values), *indented(words.value_body(edit, each))]
    return lines


def step_status(comparison: Comparison, step: Step) -> Text:
    if step.op is Op.UPDATE:
        return literal("differs", "update")
    return only_in(comparison, source=step.op is Op.DELETE)


def resource_diffs(comparison: Comparison, steps: Sequence[Step]) -> list[Text]:
    """Each resource with its own values in full."""
    own: dict[str, list[Text]] = {step.key: [] for step in steps}
    for edit in edits_in(comparison, Section.RESOURCES):
        for each in edit.occurrences if edit.path else ():
            if each.key in own:
                is_text = edit.subject is Subject.TEXT
                values = Text() if is_text else _pair(comparison, each.old, each.new, in_full=True)
                head = Text.assemble(literal(format_path(each.named), "key"), _GAP, values)
                own[each.key] += [head, *indented(words.value_body(edit, each))]
    return sections(
        *(
            [
                Text.assemble(literal(step.urn.label, "heading"), _GAP, step_status(comparison, step)),
                *indented(own[step.key] if step.op is Op.UPDATE else _inputs(step)),
            ]
            for step in steps
        )
    )


def _inputs(step: Step) -> list[Text]:
    return list(body_lines(step.record.inputs)) if step.record.inputs else []


# What is folded


def place_name(comparison: Comparison, place: Place) -> str:
    if place.urn:
        path = words.short_path(place.urn.type, place.path) if place.path else "(its name)"
        return f"{place.urn.label} {path}"
    if place.section is Section.CONFIG:
        return f"config {config_name(place.path, comparison.project)}"
    return f"output {format_path(place.path)}"


def folded_lines(comparison: Comparison) -> list[Text]:
    """List every folded difference. Places that share one are below it."""
    blocks = []
    for noise in Noise:
        shared: dict[tuple[str, str], list[Folded]] = {}
        for each in comparison.folded:
            if each.noise is noise:
                shared.setdefault((each.source.strip(), each.target.strip()), []).append(each)
        lines = [literal(f"Folded by {noise}", "heading")] if shared else []
        for (source, target), members in shared.items():
            lines.append(Text.assemble("  ", literal(source), (" → ", "muted"), literal(target)))
            places = Counter(place_name(comparison, each.place) for each in members)
            lines += [
                literal(f"      {name}{f', {count:,} times' if count > 1 else ''}", "muted")
                for name, count in places.items()
            ]
        blocks.append(lines)
    return sections(*blocks)
