"""A tree of changes as lines: unified, or side by side."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text

from engine.model.paths import format_path
from engine.model.plan import BEFORE, Op, Step
from engine.model.values import ABSENT, Props, Secret, Value, signature
from tui.views.changes import Change, changes_between
from tui.views.text import literal
from tui.views.values import body_lines, is_leaf, leaf_text, value_lines

_CONTEXT = 2
_LONG_TEXT = 72
_WIDEST_LABEL = 28
_WORD = re.compile(r"\w+|\s+|.")
_STYLES = {"+": "create", "-": "delete", "~": "update", " ": ""}


@dataclass(frozen=True, slots=True)
class DiffLine:
    """`old` and `new` are what stands on each side after `head`. A line with neither is the same on both."""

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
    """For two values that are known to differ, even if both are masked."""
    comparable = type(old) is type(new) and isinstance(old, dict | list) and not signature(old)
    inside = changes_between(old, new) if comparable else ()
    return list(_lines([Change(label, (), old, new, inside)], 0, ()))


def _lines(changes: Sequence[Change], depth: int, forcing: Sequence[str]) -> Iterator[DiffLine]:
    inline = [each for each in changes if not each.children and _fits_inline(each.old, each.new)]
    width = min(max((cell_len(each.label) for each in inline), default=0), _WIDEST_LABEL)
    for change in changes:
        label, here = literal(change.label, "key"), format_path(change.path)
        forces = any(_holds(here, reason) or _holds(reason, here) for reason in forcing)
        remark = "forces a replacement" if forces and not change.children else ""
        if change.children:
            yield DiffLine(depth, label)
            yield from _lines(change.children, depth + 1, forcing)
        elif change.old is ABSENT:
            for position, line in enumerate(value_lines(change.label, change.new, "create")):
                yield DiffLine(depth, Text(), new=line, remark="" if position else remark)
        elif change.new is ABSENT:
            for position, line in enumerate(value_lines(change.label, change.old, "delete")):
                yield DiffLine(depth, Text(), old=line, remark="" if position else remark)
        elif _fits_inline(change.old, change.new):
            label.pad_right(max(0, width - label.cell_len) + 1)
            old, new = _highlighted(leaf_text(change.old, "delete"), leaf_text(change.new, "create"))
            both_secret = isinstance(change.old, Secret) and isinstance(change.new, Secret)
            yield DiffLine(depth, label, old, new, remark=remark or ("changed" if both_secret else ""))
        else:
            yield DiffLine(depth, label, remark=remark)
            yield from _text_lines(_as_lines(change.old), _as_lines(change.new), depth + 1)


def _holds(outer: str, inner: str) -> bool:
    return outer == inner or inner.startswith((f"{outer}.", f"{outer}["))


def _fits_inline(old: Value, new: Value) -> bool:
    long = any(isinstance(side, str) and len(side) > _LONG_TEXT for side in (old, new))
    return ABSENT not in (old, new) and is_leaf(old) and is_leaf(new) and not long


def _as_lines(value: Value) -> list[str]:
    """Embedded JSON is spread out, so that it too is compared line by line."""
    if not isinstance(value, str):
        return [line.plain for line in body_lines(value)]
    if value.startswith(("{", "[")) and is_leaf(value):
        try:
            return json.dumps(json.loads(value), indent=2, ensure_ascii=False).split("\n")
        except (ValueError, RecursionError):
            pass
    return value.removesuffix("\n").split("\n")


def _text_lines(old: list[str], new: list[str], depth: int) -> Iterator[DiffLine]:
    if old == new:
        yield DiffLine(depth, literal("only its white space differs", "muted"))
        return
    shown_to = 0
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        yield from _folded(group[0][1] - shown_to, depth)
        for tag, old_start, old_end, new_start, new_end in group:
            for was, now in zip_longest(old[old_start:old_end], new[new_start:new_end]):
                if tag == "equal":
                    yield DiffLine(depth, literal(was, "muted"))
                    continue
                left = None if was is None else literal(was, "delete")
                right = None if now is None else literal(now, "create")
                if left is not None and right is not None:
                    left, right = _highlighted(left, right)
                yield DiffLine(depth, Text(), left, right, inline=False)
        shown_to = group[-1][2]
    yield from _folded(len(old) - shown_to, depth)


def _folded(count: int, depth: int) -> Iterator[DiffLine]:
    if count:
        yield DiffLine(depth, literal(f"⋯ {count:,} unchanged line{'s' * (count != 1)}", "muted"))


def _highlighted(old: Text, new: Text) -> tuple[Text, Text]:
    """Marks the words that differ, where enough stays the same for that to help."""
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
    """None if a changed line wouldn't fit in its half."""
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
