"""A tree of changes as lines: unified, or side by side."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from rich.cells import cell_len
from rich.text import Text

from engine.api.plans import hunks, property_changes, spread_out, step_changes
from engine.model.paths import NamedPath, format_path, is_nested_path
from engine.model.plan import Op, Step
from engine.model.values import ABSENT, Props, Secret, Value, signature
from tui.views.changes import Change, change_tree
from tui.views.text import excerpt, literal, plural, selectable
from tui.views.values import MAX_LINES, body_lines, is_leaf, leaf_text, value_lines

_CONTEXT = 2
_LONG_TEXT = 72
_WIDEST_LABEL = 28
_WIDEST_LINE = 2000
# The pairs of words that may be compared for highlighting, in one text.
_WORD_PAIRS = 200_000
_WORD = re.compile(r"\w+|\s+|.")
_STYLES = {"+": "create", "-": "delete", "~": "update", " ": ""}


@dataclass(frozen=True, slots=True)
class DiffLine:
    """A line of a diff. `old` and `new` follow `head` on each side. A line with neither is unchanged."""

    depth: int
    head: Text
    old: Text | None = None
    new: Text | None = None
    inline: bool = True
    """Both sides fit on one line, as `old → new`."""
    remark: str = ""
    path: NamedPath | None = None
    """On the first line of a changed property."""


def step_diff(step: Step, *, in_full: bool = False) -> list[DiffLine]:
    """Diff a step's inputs. With `in_full`, the unchanged lines of a text are not folded."""
    if step.op in (Op.SAME, Op.READ, Op.DISCARD):
        return []
    if step.op is Op.IMPORT and not step.changed:
        return [DiffLine(0, line) for line in body_lines(step.record.inputs)] if step.record.inputs else []
    return list(_lines(change_tree(step_changes(step)), 0, step.reasons, MAX_LINES if in_full else _CONTEXT))


def props_diff(old: Props, new: Props) -> list[DiffLine]:
    return list(_lines(change_tree(property_changes(old, new)), 0))


def value_diff(label: str, old: Value, new: Value) -> list[DiffLine]:
    """Diff two values that are known to differ, even if both are masked."""
    comparable = type(old) is type(new) and isinstance(old, dict | list) and not signature(old)
    inside = change_tree(property_changes(old, new)) if comparable else ()
    return list(_lines([Change(label, (), (), old, new, inside)], 0))


def _lines(
    changes: Sequence[Change], depth: int, forcing: Sequence[str] = (), context: int = _CONTEXT
) -> Iterator[DiffLine]:
    changes, hidden = changes[:MAX_LINES], len(changes) - MAX_LINES
    inline = [each for each in changes if not each.children and fits_inline(each.old, each.new)]
    width = min(max((cell_len(each.label) for each in inline), default=0), _WIDEST_LABEL)
    for change in changes:
        if change.children:
            yield DiffLine(depth, literal(change.label, "key"))
            yield from _lines(change.children, depth + 1, forcing, context)
            continue
        first, *rest = _value_lines(change, depth, width, context)
        if any(is_nested_path(format_path(change.path), reason) for reason in forcing):
            first = replace(first, remark="forces a replacement")
        yield replace(first, path=change.named)
        yield from rest
    if hidden > 0:
        yield DiffLine(depth, literal(f"… cut off: {plural(hidden, 'more change')} here", "warning"))


def _value_lines(change: Change, depth: int, width: int, context: int) -> Iterator[DiffLine]:
    label = literal(change.label, "key")
    if change.old is ABSENT:
        yield from (
            DiffLine(depth, Text(), new=line)
            for line in _cut(value_lines(change.label, change.new, "create"))
        )
    elif change.new is ABSENT:
        yield from (
            DiffLine(depth, Text(), old=line)
            for line in _cut(value_lines(change.label, change.old, "delete"))
        )
    elif fits_inline(change.old, change.new):
        label.pad_right(max(0, width - label.cell_len) + 1)
        old, new = highlighted(leaf_text(change.old, "delete"), leaf_text(change.new, "create"))
        both_secret = isinstance(change.old, Secret) and isinstance(change.new, Secret)
        yield DiffLine(depth, label, old, new, remark="changed" if both_secret else "")
    else:
        yield DiffLine(depth, label)
        yield from text_diff(change.old, change.new, depth + 1, context)


def _cut(lines: Iterable[Text]) -> list[Text]:
    # Room for the label of a text, and for its own last line, which counts the rest.
    most = MAX_LINES + 2
    shown = list(islice(lines, most + 1))
    if len(shown) > most:
        shown[-1] = literal(f"… cut off after {most:,} lines", "warning")
    return shown


def fits_inline(old: Value, new: Value) -> bool:
    long = any(isinstance(side, str) and len(side) > _LONG_TEXT for side in (old, new))
    return ABSENT not in (old, new) and is_leaf(old) and is_leaf(new) and not long


def _as_lines(value: Value) -> list[str]:
    if isinstance(value, str):
        return spread_out(value).removesuffix("\n").split("\n")
    return [] if value is ABSENT else [line.plain for line in _cut(body_lines(value, is_nested=True))]


def text_diff(
    old_value: Value, new_value: Value, depth: int = 0, context: int = _CONTEXT
) -> Iterator[DiffLine]:
    """Diff two values line by line. Each hunk names its place in the text, if the format has any."""
    old, new = _as_lines(old_value), _as_lines(new_value)
    if old == new:
        yield DiffLine(depth, literal("only its white space differs", "muted"))
        return
    shown, word_pairs, old_end = 0, _WORD_PAIRS, 0
    is_text = isinstance(old_value, str) and isinstance(new_value, str)
    for hunk in hunks(old, new):
        between = range(old_end, hunk.old.start)
        after = between[:context] if shown else between[:0]
        before = between[len(after) :][-context:]
        heading = _folded(len(between) - len(after) - len(before), hunk.place if is_text else "", depth)
        same = [*_unchanged(old, after, depth), *heading, *_unchanged(old, before, depth)]
        yield from same
        shown += len(same)
        for i, j in zip_longest(hunk.old, hunk.new):
            if shown >= MAX_LINES + 2 * (context - _CONTEXT):
                yield DiffLine(depth, literal(f"… cut off after {shown:,} lines; more differ", "warning"))
                return
            was, now = _sides(None if i is None else old[i], None if j is None else new[j])
            if was is not None and now is not None and word_pairs > 0:
                word_pairs -= len(_WORD.findall(was.plain)) * len(_WORD.findall(now.plain))
                was, now = highlighted(was, now)
            yield DiffLine(depth, Text(), was, now, inline=False)
            shown += 1
        old_end = hunk.old.stop
    rest = range(old_end, len(old))
    yield from _unchanged(old, rest[:context], depth)
    yield from _folded(len(rest[context:]), "", depth)


def hunk_diff(removed: Sequence[str], added: Sequence[str]) -> list[DiffLine]:
    pairs = (_sides(was, now) for was, now in zip_longest(removed, added))
    return [
        DiffLine(0, Text(), *(highlighted(was, now) if was and now else (was, now)), inline=False)
        for was, now in pairs
    ]


def _sides(was: str | None, now: str | None) -> tuple[Text | None, Text | None]:
    """Style both sides of a changed line. Very long lines are cut to the part around their first difference."""
    start = 0
    if was and now and max(len(was), len(now)) > _WIDEST_LINE:
        blocks = range(0, max(len(was), len(now)), _WIDEST_LINE)
        at = next((i for i in blocks if was[i : i + _WIDEST_LINE] != now[i : i + _WIDEST_LINE]), 0)
        at = next((i for i in range(at, at + _WIDEST_LINE) if was[i : i + 1] != now[i : i + 1]), at)
        start = max(0, at - _LONG_TEXT)
    return (
        None if was is None else excerpt(was, _WIDEST_LINE, "delete", start),
        None if now is None else excerpt(now, _WIDEST_LINE, "create", start),
    )


def _unchanged(lines: list[str], span: range, depth: int) -> Iterator[DiffLine]:
    return (DiffLine(depth, excerpt(lines[i], _WIDEST_LINE, "muted")) for i in span)


def _folded(count: int, place: str, depth: int) -> Iterator[DiffLine]:
    parts = [literal(f"⋯ {plural(count, 'unchanged line')}", "muted")] if count else []
    parts += [literal(f"› {place}", "accent")] if place else []
    if parts:
        yield DiffLine(depth, Text("  ").join(parts))


def highlighted(old: Text, new: Text) -> tuple[Text, Text]:
    """Highlight the words that differ, if the two lines are similar enough for that to help."""
    before, after = _WORD.findall(old.plain), _WORD.findall(new.plain)
    if max(len(before), len(after)) > 400:
        return old, new
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in (
        matcher.get_opcodes() if matcher.ratio() >= 0.4 else ()
    ):
        if tag != "equal":
            old.stylize("removed", len("".join(before[:old_start])), len("".join(before[:old_end])))
            new.stylize("added", len("".join(after[:new_start])), len("".join(after[:new_end])))
    return old, new


def unified(lines: Sequence[DiffLine]) -> list[Text]:
    found = []
    for line in lines:
        if line.old is not None and line.new is not None and line.inline:
            found.append(_signed("~", line, Text.assemble(line.old, (" → ", "muted"), line.new), line.remark))
        elif line.old is None and line.new is None:
            found.append(_signed(" ", line, Text(), line.remark))
        else:
            sides = ("-", line.old), ("+", line.new)
            found += [_signed(sign, line, side, line.remark) for sign, side in sides if side is not None]
    return found


def side_by_side(lines: Sequence[DiffLine], width: int) -> list[Text] | None:
    """Render a diff in two columns, or return None if a changed line wouldn't fit in its column."""
    half, found = (width - 3) // 2, []
    for line in lines:
        same = line.old is None and line.new is None
        left = (
            _signed(" " if same else "-", line, line.old or Text(), "")
            if same or line.old is not None
            else Text()
        )
        right = (
            _signed(" " if same else "+", line, line.new or Text(), "")
            if same or line.new is not None
            else Text()
        )
        (left if line.new is None and not same else right).append(
            f"  {line.remark}" if line.remark else "", "warning"
        )
        if not same and max(left.cell_len, right.cell_len) > half:
            return None
        left.truncate(half, overflow="ellipsis", pad=True)
        right.truncate(half, overflow="ellipsis")
        found.append(selectable(Text.assemble(left, (" │ ", "guide"), right), line.path))
    return found


def _signed(sign: str, line: DiffLine, rest: Text, remark: str) -> Text:
    remarked = f"  {remark}" if remark else "", "warning"
    return selectable(
        Text.assemble((sign, _STYLES[sign]), " " + "  " * line.depth, line.head, rest, remarked), line.path
    )
