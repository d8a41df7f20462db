"""Changing one value in YAML text by replacing its characters, so that every other byte stays.

Round-trip libraries write the whole file again, and even out its indentation and spacing on the way.
The caller reads the result back before it trusts it.
"""

import re
from typing import NamedTuple

from engine.model.paths import PropertyPath, value_at
from engine.model.values import ABSENT, Props, Value
from engine.project.document import YamlNode, parse
from engine.project.rendering import Verbatim, block, inline, is_branch

_GAP = re.compile(r"(?:\s|#.*)*")
_ANCHOR_AND_TAG = re.compile(r"(?:\s*[&!]\S*)*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_NEWLINE = re.compile(r"\r\n?|\n")
_COMMENT = re.compile(r"[ \t]+#.*")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class _Child(NamedTuple):
    """A value, with its key and the map or list that holds it."""

    node: YamlNode
    key: YamlNode | None = None
    parent: YamlNode | None = None


def rewrite(text: str, label: str, path: PropertyPath, wanted: Props) -> str:
    """`text` changed to read as `wanted`, which differs from it only at `path` or on the way there."""
    while True:
        editor = _Editor(text, parse(text.encode(), label))
        trail = editor.follow(path, wanted)
        anchor_move = editor.move_anchor(trail, path, wanted)
        for start, end, new in sorted(anchor_move or editor.change(trail, path, wanted), reverse=True):
            text = text[:start] + new + text[end:]
        if not anchor_move:
            return text


class _Editor:
    def __init__(self, text: str, top: YamlNode) -> None:
        self._text = text
        self._top = top
        self._newline = found[0] if (found := _NEWLINE.search(text)) else "\n"
        steps = (
            self._column(value.entries[0][0].start) - self._column(key.start)
            for key, value in top.entries
            if value.entries and _is_block(value)
        )
        self._step = next(steps, 2)

    def follow(self, path: PropertyPath, wanted: Props) -> list[_Child]:
        """The values along `path`, as far as they are written in place."""
        trail = [_Child(self._top)]
        for depth, part in enumerate(path):
            node = trail[-1].node
            if not _can_edit_inside(node, value_at(wanted, path[:depth])):
                break
            if isinstance(part, int) and part < len(node.items):
                trail.append(_Child(node.items[part], None, node))
            elif isinstance(part, str) and (entry := node.fields.get(part)) and entry in node.entries:
                trail.append(_Child(entry[1], entry[0], node))
            else:
                break
        return trail

    def move_anchor(self, trail: list[_Child], path: PropertyPath, wanted: Props) -> list[_Splice]:
        """Move one anchor that the change would affect to its first alias, with a copy of the old value."""
        last = trail[-1].node
        reached = [child.node for child in trail]
        if len(trail) > len(path) or not _can_edit_inside(last, value_at(wanted, path[: len(trail) - 1])):
            reached += last.walk()
        anchored = {node for node in reached if node.anchor}
        for alias in self._top.walk() if anchored else ():
            if alias.target in anchored:
                name = f"&{alias.target.anchor}"
                start = self._text.index(name, alias.target.start)
                removal = _Splice(start - self._text.endswith(" ", 0, start), start + len(name))
                return [removal, _Splice(alias.start, alias.end, f"{name} {inline(alias.data)}")]
        return []

    def change(self, trail: list[_Child], path: PropertyPath, wanted: Props) -> list[_Splice]:
        child, depth = trail[-1], len(trail) - 1
        node, new = child.node, value_at(wanted, path[:depth])
        if depth == len(path):
            holder = trail[-2]
            if len(value_at(wanted, path[:-1])) < len(holder.node.data):
                self._check_not_merged(holder.node, path[-1])
                return self._remove(child, holder)
            return self._replace(child, new)
        part = path[depth]
        if _can_edit_inside(node, new):
            if value_at(new, (part,)) is ABSENT:
                self._check_not_merged(node, part)
            return self._add(node, [new[part]] if isinstance(part, int) else {part: new[part]})
        if node.target and node.fields and node.data.keys() <= set(new if isinstance(new, dict) else ()):
            new = {Verbatim("<<"): Verbatim(f"*{node.anchor}"), part: new[part]}
        return self._replace(child, new)

    def _check_not_merged(self, node: YamlNode, part: str | int) -> None:
        for key, value in node.entries:
            if key.is_merge_key and any(part in source.fields for source in value.items or (value,)):
                raise key.error(
                    f"`{part}` can't be removed, because `<<` brings it in from another map",
                    "Remove it from that map, or write this one out in an editor.",
                )

    def _replace(self, child: _Child, new: Value) -> list[_Splice]:
        node, key, parent = child
        end = self._end(node)
        if parent is None:
            lines = self._newline.join(block(new, self._step))
            if node.start < end:
                return [_Splice(node.start, end, lines)]
            lead = self._newline if self._text and self._text[-1] not in "\r\n" else ""
            return [_Splice(len(self._text), len(self._text), lead + lines + self._newline)]
        spans_lines = _is_block(node) or (node.style in ("|", ">") and not node.target)
        if key is None or parent.style or not (spans_lines or is_branch(new)):
            quote = "" if node.target else node.style
            space = " " if node.start == end else ""
            return [_Splice(node.start, end, space + inline(new, quote))]
        start, stop = self._skip_gap(key.end) + 1, self._line_end(end)
        comment = _COMMENT.search(
            self._text, *((start, self._line_end(start)) if spans_lines else (end, stop))
        )
        remark = comment[0] if comment else ""
        if not is_branch(new):
            return [_Splice(start, stop, f" {inline(new)}{remark}")]
        return [_Splice(start, stop, remark + self._lines(new, self._column(key.start) + self._step))]

    def _add(self, node: YamlNode, new: Value) -> list[_Splice]:
        """Append the one entry or item of `new` to a map or list."""
        last = _children(node)[-1]
        end = self._end(last)
        if node.style:
            return [_Splice(end, end, f", {inline(new)[1:-1]}")]
        starts = self._starts(node)
        column, stop = self._column(starts[0]), self._line_end(end)
        if stop == len(self._text) and _last_leaf(node).style in ("|", ">") and node.entries:
            # A line break after a block scalar that ends the file would become part of its value.
            lines = self._lines(new, column).lstrip() + self._newline + " " * column
            return [_Splice(starts[-1], starts[-1], lines)]
        return [_Splice(stop, stop, self._lines(new, column))]

    def _remove(self, child: _Child, holder: _Child) -> list[_Splice]:
        node = holder.node
        children, starts = _children(node), self._starts(node)
        index = children.index(child.node)
        start, end = starts[index], self._end(child.node)
        if node.style:
            return self._remove_between_commas(start, end, children[index - 1] if index else None)
        empty = inline(type(node.data)())
        if len(children) == 1 and holder.key is None:
            return [_Splice(start, end, empty)]
        line, stop = start - self._column(start), self._line_end(end)
        if self._text[line:start].strip():
            # The line opens with the dash of an enclosing list, which passes to the next entry.
            following = starts[index + 1]
            return [_Splice(start, stop if self._text[stop:following].strip() else following)]
        splices = [_Splice(line, self._skip(_NEWLINE, stop))]
        if len(children) == 1 and holder.key:
            after_key = self._skip(_ANCHOR_AND_TAG, self._skip_gap(holder.key.end) + 1)
            splices.append(_Splice(after_key, after_key, f" {empty}"))
        return splices

    def _remove_between_commas(self, start: int, end: int, previous: YamlNode | None) -> list[_Splice]:
        comma = self._skip_gap(end)
        if self._text[comma] == ",":
            return [_Splice(start, end), _Splice(comma, comma + 1 + self._text.startswith(" ", comma + 1))]
        if previous is None:
            return [_Splice(start, end)]
        comma = self._skip_gap(previous.end)
        if self._text[comma + 1 : start].strip():
            return [_Splice(comma, comma + 1), _Splice(start, end)]
        return [_Splice(comma, end)]

    def _starts(self, node: YamlNode) -> list[int]:
        """Where each entry of a map or list begins: at its key, or its dash."""
        if node.entries or node.style:
            return [key.start for key, _ in node.entries] or [item.start for item in node.items]
        first = self._skip(_ANCHOR_AND_TAG, node.start)
        return [self._skip_gap(at) for at in (first, *(item.end for item in node.items[:-1]))]

    def _end(self, node: YamlNode) -> int:
        """Where the value's own text ends. The parser includes the blank lines after a block scalar."""
        leaf = _last_leaf(node)
        if leaf.target or leaf.style not in ("|", ">"):
            return leaf.end
        written = self._text[leaf.start : leaf.end]
        if str(leaf.data).endswith("\n\n"):
            return leaf.start + len(written.removesuffix("\n").removesuffix("\r"))
        return leaf.start + len(written.rstrip(" \r\n"))

    def _lines(self, value: Value, column: int) -> str:
        return "".join(self._newline + " " * column + line for line in block(value, self._step))

    def _column(self, position: int) -> int:
        return position - 1 - self._text.rfind(self._newline[-1], 0, position)

    def _line_end(self, position: int) -> int:
        return self._skip(_REST_OF_LINE, position)

    def _skip_gap(self, position: int) -> int:
        return self._skip(_GAP, position)

    def _skip(self, pattern: re.Pattern[str], position: int) -> int:
        match = pattern.match(self._text, position)
        return match.end() if match else position


def _children(node: YamlNode) -> list[YamlNode]:
    return [value for _, value in node.entries] or list(node.items)


def _is_block(node: YamlNode) -> bool:
    return bool(node.entries or node.items) and not node.style and not node.target


def _last_leaf(node: YamlNode) -> YamlNode:
    return _last_leaf(_children(node)[-1]) if _is_block(node) else node


def _can_edit_inside(node: YamlNode, new: Value) -> bool:
    """Whether `node` is a map or list, written in place, that `new` differs from in one entry."""
    if node.target or not (node.entries or node.items) or type(new) is not type(node.data):
        return False
    return isinstance(new, list) or len(node.data.keys() ^ new.keys()) <= 1
