"""A tree of changes as lines: unified, or side by side."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from rich.cells import cell_len
from rich.text import Text

from engine.model.paths import format_path
from engine.model.plan import BEFORE, Op, Step
from engine.model.values import ABSENT, Props, Secret, Value, signature
from tui.views.changes import Change, changes_between
from tui.views.line_matching import differences
from tui.views.text import excerpt, literal, plural
from tui.views.values import MAX_LINES, body_lines, is_leaf, leaf_text, value_lines

_CONTEXT = 2
_LONG_TEXT = 72
_WIDEST_LABEL = 28
_WIDEST_LINE = 2000
_MAX_SPREAD_JSON = 4 << 20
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


def step_changes(step: Step) -> Sequence[Change]:
    old, new = (record.inputs if record else {} for record in (step.old, step.new))
    if step.op is Op.CREATE and BEFORE in step.record.outputs:
        old = step.record.outputs[BEFORE]
    return changes_between(old, new, step.changed if step.op in (Op.UPDATE, Op.IMPORT) else None)


def step_diff(step: Step) -> list[DiffLine]:
    if step.op in (Op.SAME, Op.READ, Op.DISCARD):
        return []
    if step.op is Op.IMPORT and not step.changed:
        return [DiffLine(0, line) for line in body_lines(step.record.inputs)] if step.record.inputs else []
    return list(_lines(step_changes(step), 0, step.reasons))


def props_diff(old: Props, new: Props) -> list[DiffLine]:
    return list(_lines(changes_between(old, new), 0, ()))


def value_diff(label: str, old: Value, new: Value) -> list[DiffLine]:
    """Diff two values that are known to differ, even if both are masked."""
    comparable = type(old) is type(new) and isinstance(old, dict | list) and not signature(old)
    inside = changes_between(old, new) if comparable else ()
    return list(_lines([Change(label, (), old, new, inside)], 0, ()))


def _lines(changes: Sequence[Change], depth: int, forcing: Sequence[str]) -> Iterator[DiffLine]:
    changes, hidden = changes[:MAX_LINES], len(changes) - MAX_LINES
    inline = [each for each in changes if not each.children and _fits_inline(each.old, each.new)]
    width = min(max((cell_len(each.label) for each in inline), default=0), _WIDEST_LABEL)
    for change in changes:
        label, here = literal(change.label, "key"), format_path(change.path)
        forces = any(_contains_path(here, reason) or _contains_path(reason, here) for reason in forcing)
        remark = "forces a replacement" if forces and not change.children else ""
        if change.children:
            yield DiffLine(depth, label)
            yield from _lines(change.children, depth + 1, forcing)
        elif change.old is ABSENT:
            for position, line in enumerate(_cut(value_lines(change.label, change.new, "create"))):
                yield DiffLine(depth, Text(), new=line, remark="" if position else remark)
        elif change.new is ABSENT:
            for position, line in enumerate(_cut(value_lines(change.label, change.old, "delete"))):
                yield DiffLine(depth, Text(), old=line, remark="" if position else remark)
        elif _fits_inline(change.old, change.new):
            label.pad_right(max(0, width - label.cell_len) + 1)
            old, new = _highlighted(leaf_text(change.old, "delete"), leaf_text(change.new, "create"))
            both_secret = isinstance(change.old, Secret) and isinstance(change.new, Secret)
            yield DiffLine(depth, label, old, new, remark=remark or ("changed" if both_secret else ""))
        else:
            yield DiffLine(depth, label, remark=remark)
            yield from _text_lines(_as_lines(change.old), _as_lines(change.new), depth + 1)
    if hidden > 0:
        yield DiffLine(depth, literal(f"… cut off: {plural(hidden, 'more change')} here", "warning"))


def _cut(lines: Iterable[Text]) -> list[Text]:
    # Room for the label of a text, and for its own last line, which counts the rest.
    most = MAX_LINES + 2
    shown = list(islice(lines, most + 1))
    if len(shown) > most:
        shown[-1] = literal(f"… cut off after {most:,} lines", "warning")
    return shown


def _contains_path(outer: str, inner: str) -> bool:
    return outer == inner or inner.startswith((f"{outer}.", f"{outer}["))


def _fits_inline(old: Value, new: Value) -> bool:
    long = any(isinstance(side, str) and len(side) > _LONG_TEXT for side in (old, new))
    return ABSENT not in (old, new) and is_leaf(old) and is_leaf(new) and not long


def _as_lines(value: Value) -> list[str]:
    """Split a value into lines. Embedded JSON is pretty-printed, so that it is compared line by line too."""
    if not isinstance(value, str):
        return [line.plain for line in _cut(body_lines(value))]
    if value.startswith(("{", "[")) and is_leaf(value) and len(value) <= _MAX_SPREAD_JSON:
        try:
            return json.dumps(json.loads(value), indent=2, ensure_ascii=False).split("\n")
        except (ValueError, RecursionError):
            pass
    return value.removesuffix("\n").split("\n")


def _text_lines(old: list[str], new: list[str], depth: int) -> Iterator[DiffLine]:
    if old == new:
        yield DiffLine(depth, literal("only its white space differs", "muted"))
        return
    shown, word_pairs, old_end = 0, _WORD_PAIRS, 0
    for left, right in differences(old, new):
        same = list(_unchanged(old, range(old_end, left.start), depth, after=shown > 0, before=True))
        yield from same
        shown += len(same)
        for i, j in zip_longest(left, right):
            if shown >= MAX_LINES:
                yield DiffLine(depth, literal(f"… cut off after {shown:,} lines; more differ", "warning"))
                return
            was, now = _sides(None if i is None else old[i], None if j is None else new[j])
            if was is not None and now is not None and word_pairs > 0:
                word_pairs -= len(_WORD.findall(was.plain)) * len(_WORD.findall(now.plain))
                was, now = _highlighted(was, now)
            yield DiffLine(depth, Text(), was, now, inline=False)
            shown += 1
        old_end = left.stop
    yield from _unchanged(old, range(old_end, len(old)), depth, after=True, before=False)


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


def _unchanged(lines: list[str], span: range, depth: int, *, after: bool, before: bool) -> Iterator[DiffLine]:
    """Yield the context lines `after` one change or `before` another, and fold the rest."""
    head = span[:_CONTEXT] if after else span[:0]
    tail = span[len(head) :][-_CONTEXT:] if before else span[:0]
    yield from (DiffLine(depth, excerpt(lines[i], _WIDEST_LINE, "muted")) for i in head)
    yield from _folded(len(span) - len(head) - len(tail), depth)
    yield from (DiffLine(depth, excerpt(lines[i], _WIDEST_LINE, "muted")) for i in tail)


def _folded(count: int, depth: int) -> Iterator[DiffLine]:
    if count:
        yield DiffLine(depth, literal(f"⋯ {plural(count, 'unchanged line')}", "muted"))


def _highlighted(old: Text, new: Text) -> tuple[Text, Text]:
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
        found.append(Text.assemble(left, (" │ ", "guide"), right))
    return found


def _signed(sign: str, line: DiffLine, rest: Text, remark: str) -> Text:
    return Text.assemble(
        (sign, _STYLES[sign]),
        " " + "  " * line.depth,
        line.head,
        rest,
        (f"  {remark}" if remark else "", "warning"),
    )
