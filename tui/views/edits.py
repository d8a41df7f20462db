"""The words for one edit: its path in short, its values, and what it costs."""

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from engine.model.paths import ListEntry, NamedPath, format_path
from engine.model.plan import Op
from engine.model.review import Edit, Occurrence, Risk, Subject
from engine.model.urn import Urn
from engine.model.values import ABSENT, Secret, Value
from tui.views.diff import highlighted, hunk_diff, text_diff, unified
from tui.views.summary import OP_STYLES, dependent_words
from tui.views.text import and_more, joined, literal, plural
from tui.views.values import is_leaf, leaf_text

_CONTAINERS = ("containers", "initContainers")
_WIDEST_PAIR = 36
_WIDEST_VALUE = 72
_NAMES_IN_TAG = 3
_NAMES_OF_LOSS = 12
_MAX_NOTES = 2
_MAX_BODY_LINES = 12
_MAX_NEW_LINES = 6
_TOKEN = re.compile(r"[^/:@=,; ]*[/:@=,; ]|.+")


def short_path(type_: str, path: NamedPath) -> str:
    """Drop what every Kubernetes path has: `spec.template.spec.containers[app].image` becomes `app: image`."""
    if not type_.startswith("kubernetes:"):
        return format_path(path)
    for at, part in enumerate(path[:-2]):
        if part in _CONTAINERS and isinstance(container := path[at + 1], ListEntry):
            return f"{container.name}: {format_path(_without_filler(path[at + 2 :]))}"
    if len(path) == 2 and path[0] in ("data", "stringData", "binaryData") and "." in str(path[1]):
        return str(path[1])
    return format_path(_without_filler(path))


def _without_filler(path: NamedPath) -> NamedPath:
    def is_filler(part: object, following: object) -> bool:
        if part == "metadata":
            return following in ("labels", "annotations")
        if part == "resources":
            return following in ("requests", "limits")
        return (part == "spec" and isinstance(following, str)) or (part, following) == ("template", "spec")

    kept = [
        part
        for part, following in zip(path, (*path[1:], None), strict=True)
        if not is_filler(part, following)
    ]
    is_value_of_entry = len(kept) > 2 and kept[-1] == "value" and isinstance(kept[-2], ListEntry)
    return tuple(kept[:-1] if is_value_of_entry else kept)


def sign_of(edit: Edit) -> Text:
    if edit.op is not Op.SAME:
        return literal(OP_STYLES[edit.op].sign, OP_STYLES[edit.op].style)
    return literal("?", "unknown") if edit.uncertain else literal("≈", "update")


def kind_of(edit: Edit) -> str:
    if edit.subject is Subject.OUTPUT:
        return "output"
    kinds = {each.urn.kind for each in edit.occurrences} if edit.subject is Subject.MOVE else ()
    return "resource" if len(kinds) > 1 else edit.occurrences[0].urn.kind


def label_of(edit: Edit) -> str:
    """Say what an edit changes: its path, or else what happens to its resources."""
    match edit.subject:
        case Subject.MOVE:
            return f"moved under {plural(edit.new_parents, 'component')}" if edit.new_parents else "renamed"
        case Subject.STATE:
            return edit.notes[0]
        case Subject.RESOURCE if edit.uncertain:
            return "undetermined" if edit.op is Op.SAME else "may replace"
        case Subject.RESOURCE:
            return OP_STYLES[edit.op].planned
    path = short_path(edit.type, edit.occurrences[0].named if len(edit.occurrences) == 1 else edit.path)
    if len(edit.places) > 1:
        return f"{path} › {len(edit.places):,} places"
    return f"{path} › {edit.places[0]}" if any(edit.places) else path


def _values(edit: Edit) -> tuple[Value, Value]:
    shown = edit.occurrences[0] if len(edit.occurrences) == 1 else edit
    return shown.old, shown.new


def inline_values(edit: Edit) -> Text:
    """`128Mi → 256Mi`. Empty if the values need lines of their own."""
    return value_pair(*_values(edit)) if edit.subject in (Subject.PROPERTY, Subject.OUTPUT) else Text()


def value_pair(old: Value, new: Value, *, in_full: bool = False) -> Text:
    if not (is_leaf(old) and is_leaf(new)):
        return Text()
    if isinstance(old, Secret) and isinstance(new, Secret):
        return Text.assemble(leaf_text(new), (" changed", "muted"))
    was, now = leaf_text(old, "delete"), leaf_text(new, "create")
    if isinstance(old, str) and isinstance(new, str) and not in_full and len(old + new) > _WIDEST_PAIR:
        was, now = (
            literal(each, style)
            for each, style in zip(_differing(old, new), ("delete", "create"), strict=True)
        )
    if max(len(was), len(now)) > _WIDEST_VALUE:
        return Text()
    if old is ABSENT or new is ABSENT:
        return Text.assemble(("+ ", "create"), now) if old is ABSENT else Text.assemble(("- ", "delete"), was)
    was, now = highlighted(was, now)
    return Text.assemble(was, (" → ", "muted"), now)


def _differing(old: str, new: str) -> list[str]:
    """Cut off the words with which both texts start and end."""
    sides = [_TOKEN.findall(each) for each in (old, new)]
    spare = max(0, min(map(len, sides)) - 1)
    head = next((at for at in range(spare) if sides[0][at] != sides[1][at]), spare)
    tail = next((at for at in range(spare - head) if sides[0][~at] != sides[1][~at]), spare - head)
    start = f"…{sides[0][head - 1][-1]}" if head else ""
    return [start + "".join(side[head : len(side) - tail]) + ("…" if tail else "") for side in sides]


def value_body(edit: Edit, occurrence: Occurrence | None = None) -> list[Text]:
    """The lines of values that don't fit on the edit's line. For one `occurrence` they are all shown."""
    old, new = (occurrence.old, occurrence.new) if occurrence else _values(edit)
    most = None if occurrence else _MAX_NEW_LINES if old is ABSENT or new is ABSENT else _MAX_BODY_LINES
    if edit.subject is Subject.TEXT:
        indent = min((len(line) - len(line.lstrip()) for line in (*old, *new) if line.strip()), default=0)
        removed, added = ([line[indent:] for line in side[:most]] for side in (old, new))
        lines, count = unified(hunk_diff(removed, added)), len(old) + len(new)
    elif edit.subject in (Subject.PROPERTY, Subject.OUTPUT) and not value_pair(
        old, new, in_full=bool(occurrence)
    ):
        lines = unified(list(text_diff(old, new))) if (old, new) != (ABSENT, ABSENT) else []
        count = len(lines)
    else:
        return []
    if most and count > most:
        return [*lines[: most - 1], literal(f"… {plural(count - most + 1, 'more line')}", "muted")]
    return lines


def names_of(urns: Sequence[Urn], limit: int) -> str:
    return and_more([urn.name for urn in urns[:limit]] + [""] * (len(urns) - limit), limit)


def tag_of(edit: Edit) -> Text:
    """Name an edit's resources where they are few or odd, and say what it does besides changing a value."""
    urns = edit.urns
    if edit.subject is Subject.OUTPUT:
        return Text()
    if edit.subject is Subject.MOVE and len(urns) == 1:
        return literal(f"{edit.occurrences[0].old.name} → {urns[0].name}")
    if edit.is_odd:
        who = literal(f"! {names_of(urns, _NAMES_IN_TAG)}", "odd")
    elif edit.is_loss:
        who = literal(names_of(urns, len(urns) if edit.risk is Risk.DATA_LOSS else _NAMES_OF_LOSS))
    elif edit.unaffected:
        who = literal(f"not {names_of(edit.unaffected, _NAMES_IN_TAG)}", "warning")
    elif edit.subject in (Subject.RESOURCE, Subject.STATE) or len(urns) < _NAMES_IN_TAG:
        who = literal(names_of(urns, _NAMES_IN_TAG), "muted")
    else:
        who = Text()
    is_forcing = edit.op is Op.REPLACE and edit.subject is not Subject.RESOURCE
    return joined(
        [literal("may replace" if edit.uncertain else "replaces", "replace") if is_forcing else None, who]
    )


def remarks_of(edit: Edit) -> Iterator[Text]:
    """The lines below an edit: what it loses, the plan's notes, and what follows from it."""
    if edit.risk is Risk.DATA_LOSS and not any(each.holds_data for each in edit.also_deletes):
        yield literal("holds data, which is lost", "error")
    if edit.deletes_first:
        yield literal("deleted first, even if the program then fails", "warning")
    if edit.also_deletes:
        yield literal(f"also deletes {dependent_words(edit.also_deletes)}", "warning")
    notes = () if edit.subject is Subject.STATE else edit.notes
    yield from (literal(note.partition("\n")[0], "muted") for note in notes[:_MAX_NOTES])
    if len(notes) > _MAX_NOTES:
        yield literal(f"… {plural(len(notes) - _MAX_NOTES, 'more note')}", "muted")
    if edit.follows:
        yield literal(f"↳ {', '.join(_consequence(each, edit) for each in edit.follows)}", "muted")


def _consequence(edit: Edit, cause: Edit) -> str:
    if edit.subject is Subject.RESOURCE:
        return f"{len(edit.urns):,}× {kind_of(edit)} to {label_of(edit)}"
    if edit.urns == cause.urns:
        return "new names" if len(edit.urns) > 1 else "a new name"
    replaced = " (replaces)" if edit.op is Op.REPLACE else ""
    return f"{len(edit.urns):,}× {kind_of(edit)} {label_of(edit)}{replaced}"
