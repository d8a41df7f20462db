"""Paints lines with named styles onto the screen."""

import re
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

# A line number, a fact's name or a sign, and the indent after it.
_MARGIN = re.compile(r"[ ▶]+\d+  *|[a-z]+( [a-z]+)?  +| *[-+~!·↳]? *")
_WORD = re.compile(r"\s*\S+\s*|\s+")
_SEGMENT = re.compile(r"[^./:,;&=\]]*[./:,;&=\]]+\s*|.+")
_MAX_WRAPPED = 20_000


class Canvas(Widget):
    """Repaints only the lines that have changed: Textual takes 20 ms for a whole screen."""

    dimmed = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._painted: dict[int, object] = {}
        self._base_style: Style | None = None

    def line(self, y: int, width: int) -> Text:
        """Return line `y`. Its base style fills the whole width."""
        raise NotImplementedError

    def repaint(self, lines: Iterable[int] | None = None) -> None:
        """Repaint the changed lines among `lines`, or among all visible lines."""
        width, height = self.size
        if not height:
            # It is hidden, and Textual would show it again from its cache.
            self.refresh()
        looked_at = range(height) if lines is None else (y for y in lines if 0 <= y < height)
        if stale := [y for y in looked_at if self._painted.get(y) != self._fingerprint(self.line(y, width))]:
            self.refresh(*(Region(0, y, width, 1) for y in stale))

    def notify_style_update(self) -> None:
        self._base_style = None
        super().notify_style_update()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        line, console = self.line(y, width), self.app.console
        self._painted[y] = self._fingerprint(line)
        self._base_style = self._base_style or self.rich_style
        base_style = self._base_style + console.get_style(line.style or Style.null())
        over = console.get_style("muted") + Style(bold=False) if self.dimmed else None
        segments = Segment.apply_style(line.render(console), base_style, over)
        return Strip(segments).adjust_cell_length(width, base_style)

    def _fingerprint(self, line: Text) -> object:
        return line.plain, tuple(line.spans), line.style, self.dimmed


def set_title(widget: Widget, title: Text | None, *, below: bool = False) -> None:
    """Set a border title if it has changed. Assigning `border_title` always repaints the whole widget."""
    name, content = (
        "_border_subtitle" if below else "_border_title",
        Content.from_rich_text(title) if title else None,
    )
    before = getattr(widget, name, None)
    if before is not content and not (before and content and before.is_same(content)):
        setattr(widget, name, content)
        edge = Region(-1, widget.size.height if below else -1, widget.outer_size.width, 1)
        widget.refresh(*[edge] if edge.width else [])


def wrapped(line: Text, width: int, margin: int | None = None) -> list[Text]:
    """Wrap a line, indenting the continuation lines to `margin`, or else to the margin of the first."""
    if line.cell_len <= width:
        return [line]
    if len(line) > _MAX_WRAPPED:
        line = line[:_MAX_WRAPPED].append(f" … {len(line) - _MAX_WRAPPED:,} more characters", "muted")
    if margin is None:
        margin = match.end() if (match := _MARGIN.match(line.plain)) else 0
    margin = min(margin, width // 2)
    body = line[margin:]
    parts = body.divide(_breaks(body.plain, max(1, width - margin)))
    heads = [line[:margin], *[Text(" " * margin)] * (len(parts) - 1)]
    return [Text.assemble(head, part, style=line.style) for head, part in zip(heads, parts, strict=True)]


def _breaks(text: str, width: int) -> Iterator[int]:
    """Yield the offsets at which to break: between words, and inside a long path or URL after its punctuation."""
    offset = used = 0
    for word in _WORD.findall(text):
        segments = [word] if cell_len(word.rstrip()) <= width else _SEGMENT.findall(word)
        for segment in segments:
            for piece in [segment] if cell_len(segment.rstrip()) <= width else chop_cells(segment, width):
                if used and used + cell_len(piece.rstrip()) > width:
                    yield offset
                    used = 0
                offset, used = offset + len(piece), used + cell_len(piece)
