"""A review as lines. The workbench, the confirm dialog, the commands and the Markdown all show these."""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.text import Text

from engine.model.paths import format_path
from engine.model.plan import Op
from engine.model.review import Edit, Occurrence, Review, Subject
from engine.model.urn import Urn
from tui.views import edits as words
from tui.views.drift import UNDONE, drift_lines
from tui.views.step_rows import tick_box
from tui.views.text import (
    and_more,
    fitted,
    indented,
    joined,
    literal,
    offer,
    plural,
    printable,
    sections,
    selectable,
)

_WIDEST_KIND = 24
_WIDEST_LABEL = 26
_MAX_STALE_NAMED = 10
_GAP = "  "


@dataclass(frozen=True, slots=True)
class ReviewLine:
    """The key of a selectable line: an edit, or one resource of it. It is equal for the same line of the next plan."""

    id: Hashable
    edit: Edit = field(compare=False)
    occurrence: Occurrence | None = field(default=None, compare=False)

    @property
    def occurrences(self) -> list[Occurrence]:
        return [self.occurrence] if self.occurrence else list(self.edit.expanded())


@dataclass(frozen=True, slots=True)
class ReviewLayout:
    width: int = 0
    """Zero for no limit."""
    opened: Container[Hashable] = ()
    """The edits whose resources are listed."""
    unticked: Container[Urn] | None = None
    """None for no tick boxes."""
    restart_key: str = ""
    """The key that restarts workloads after the update, where there is one."""


def headline(review: Review, *, with_effect: bool = True) -> Text:
    """`5 edits · 10 workloads roll · no data is lost`."""
    if not review.edits:
        return literal("No changes", "heading")
    count = literal(plural(len(review.edits), "edit"), "heading")
    if review.is_state_only:
        return joined([count, literal("only the state changes", "muted")])
    return joined([count, *(_effect(review) if with_effect else ())])


def _effect(review: Review) -> Iterator[Text]:
    effect = review.effect
    if effect.lost:
        yield literal(f"loses the data of {plural(len(effect.lost), 'resource')}", "error")
    if effect.deleted:
        yield literal(f"{len(effect.deleted):,} deleted", "delete")
    if effect.interrupted:
        yield literal(f"{len(effect.interrupted):,} gone for a while", "warning")
    if count := len(effect.rolled):
        yield literal(f"{plural(count, 'workload')} {'rolls' if count == 1 else 'roll'}", "update")
    if effect.undetermined:
        yield literal(f"{len(effect.undetermined):,} undetermined", "unknown")
    if not effect.lost:
        is_certain = not (effect.unassessed or effect.undetermined)
        yield literal("no data is lost" if is_certain else "no known loss of data", "muted")


def review_lines(
    review: Review, layout: ReviewLayout | None = None, *, with_effect: bool = True
) -> list[Text]:
    losses, rest = review_parts(review, layout or ReviewLayout(), with_effect=with_effect)
    return losses + rest


def review_parts(
    review: Review, layout: ReviewLayout, *, with_effect: bool = True
) -> tuple[list[Text], list[Text]]:
    """Return the headline with the losses, and then all the other lines."""
    table = _Table(review.edits, layout)
    losses = [headline(review, with_effect=with_effect)]
    others: list[Text] = []
    undone: list[Text] = []
    for edit in review.edits:
        (losses if edit.is_loss else undone if edit.undoes_drift else others).extend(table.lines(edit))
    others += _stale_lines(review.effect.stale, layout.restart_key)
    overwritten = drift_lines([each for each in review.drift if each.reverted], detailed=True)[1:]
    undone_heading = [literal(UNDONE, "heading")] if undone or overwritten else []
    left = drift_lines([each for each in review.drift if not each.reverted])
    drift = sections([*undone_heading, *undone, *overwritten], left)
    return losses, [*others, *([Text(), *drift] if drift else [])]


def stale_line(stale: Sequence[Urn]) -> Text:
    """Name the workloads, each kind once."""
    ordered = sorted(stale, key=lambda urn: (urn.kind, urn.name))
    labels = [
        f'"{urn.name}"' if at and urn.kind == ordered[at - 1].kind else urn.label
        for at, urn in enumerate(ordered)
    ]
    names = and_more(labels, _MAX_STALE_NAMED)
    return Text.assemble(("May keep the old values until restarted: ", "warning"), literal(names))


def _stale_lines(stale: Sequence[Urn], restart_key: str) -> list[Text]:
    if not stale:
        return []
    restart = offer(restart_key, f"restart {'it' if len(stale) == 1 else 'them'}, after the update")
    return [Text(), stale_line(stale), *([restart] if restart else [])]


class _Table:
    """Lays out edits in columns."""

    def __init__(self, edits: Sequence[Edit], layout: ReviewLayout) -> None:
        self._layout = layout
        self._seen: Counter[Hashable] = Counter()
        self._count = max((len(f"{len(edit.occurrences):,}") for edit in edits), default=0)
        packages = {(words.kind_of(edit), edit.type.partition(":")[0]) for edit in edits}
        self._packages_of_kind = Counter(kind for kind, _ in packages)
        kinds = (cell_len(self._kind_of(edit)) for edit in edits)
        self._kind = max((width for width in kinds if width <= _WIDEST_KIND), default=0)
        labels = (cell_len(printable(words.label_of(edit))) for edit in edits)
        self._label = max((width for width in labels if width <= _WIDEST_LABEL), default=0)
        self._indent = " " * (self._count + 4 + (0 if layout.unticked is None else 4))

    def lines(self, edit: Edit) -> list[Text]:
        identity = edit.subject, edit.type, edit.path, edit.places, edit.op
        self._seen[identity] += 1
        key = ReviewLine((identity, self._seen[identity]), edit)
        first, *wrapped = self._head(edit, self._box(key))
        below = [*wrapped, *words.value_body(edit), *words.remarks_of(edit)]
        listed = self._resources(key) if key in self._layout.opened else ()
        return [selectable(first, key), *indented([*below, *listed], self._indent)]

    def _kind_of(self, edit: Edit) -> str:
        """Add the package where two have a kind of this name, as with a component that is called Service."""
        kind = words.kind_of(edit)
        is_shared = self._packages_of_kind[kind] > 1 and edit.type.endswith(f":{kind}")
        return f"{edit.type.partition(':')[0]} {kind}" if is_shared else kind

    def _box(self, key: ReviewLine) -> Text:
        if (unticked := self._layout.unticked) is None:
            return Text()
        if key.edit.subject is Subject.OUTPUT or (key.edit.uncertain and key.edit.op is Op.SAME):
            return Text("    ")
        return Text.assemble(tick_box([each.owner for each in key.occurrences], unticked), " ")

    def _head(self, edit: Edit, box: Text) -> list[Text]:
        """Fit an edit on one line: in columns, else without them, else on several lines."""
        count = literal(f"{len(edit.occurrences):>{self._count},}× ", "heading")
        kind, label = literal(self._kind_of(edit)), literal(words.label_of(edit), "key")
        start = Text.assemble(box, words.sign_of(edit), " ", count, _padded(kind, self._kind), _GAP)
        rest = [each for each in (words.inline_values(edit), words.tag_of(edit)) if each]
        width = self._layout.width
        aligned = start + Text(_GAP).join([_padded(label, self._label) if rest else label, *rest])
        if not width or aligned.cell_len <= width:
            return [aligned]
        lines = [start + label]
        for part in rest:
            room = width - (len(self._indent) if len(lines) > 1 else 0)
            if lines[-1].cell_len + len(_GAP) + part.cell_len <= room:
                lines[-1] = Text.assemble(lines[-1], _GAP, part)
            else:
                lines.append(part)
        return lines

    def _resources(self, key: ReviewLine) -> Iterator[Text]:
        """List an edit's resources with their own values, and then those of each consequence."""
        for number, edit in enumerate((key.edit, *key.edit.follows)):
            if edit.path:
                places = [literal(f"  › {place}", "muted") for place in edit.places if len(edit.places) > 1]
                yield literal(f"{words.kind_of(edit)} {format_path(edit.path)}", "muted")
                yield from places
            width = max(cell_len(printable(each.urn.name)) for each in edit.occurrences)
            for each in edit.occurrences:
                line = ReviewLine((key.id, number, each.key, each.path), edit, each)
                name = _padded(literal(each.urn.name), min(width, _WIDEST_LABEL))
                yield selectable(Text.assemble(self._box(line), name, _GAP, _own_values(edit, each)), line)
                if each is edit.occurrences[0] or (each.old, each.new) != (edit.old, edit.new):
                    yield from indented(words.value_body(edit, each))


def _own_values(edit: Edit, occurrence: Occurrence) -> Text:
    if edit.subject is Subject.MOVE:
        return literal(f"{occurrence.urn.kind}, was {occurrence.old.label}", "muted")
    if edit.subject is Subject.TEXT:
        return literal(f"line {', '.join(map(str, occurrence.lines))}", "muted")
    return words.value_pair(occurrence.old, occurrence.new, in_full=True) if edit.path else Text()


def _padded(text: Text, width: int) -> Text:
    return fitted(text, max(width, text.cell_len))


def ticking_note(
    chosen: Sequence[Urn],
    others: Sequence[Urn],
    toggled: Container[Urn],
    edits: Sequence[Edit],
    *,
    ticked: bool,
) -> str:
    """Say what else a tick has brought with it: other resources, and those of `edits` that the resources share."""
    parts = []
    if shared := sum(any(each.owner in toggled for each in edit.occurrences) for edit in edits):
        parts.append(f"{plural(shared, 'other edit')} of the same resources")
    if others:
        what = chosen[0].label if len(chosen) == 1 and not shared else "them"
        why = f"depends on {what}" if not ticked else "they need" if what == "them" else f"{what} needs"
        parts.append(f"what {why}: {and_more([urn.label for urn in others], 3)}")
    return f"Also {'ticked' if ticked else 'unticked'} {', and '.join(parts)}." if parts else ""
