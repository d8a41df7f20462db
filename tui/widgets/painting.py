"""From a line whose styles are named for their meaning to cells on the screen."""

import re

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

# A line number, a fact's name or a sign, and the indent after it.
_MARGIN = re.compile(r"[ ▶]+\d+  *|[a-z]+( [a-z]+)?  +|[-+~!·]? *")
_LONGEST_WRAPPED = 20_000


def paint(widget: Widget, line: Text, width: int, *, dimmed: bool = False) -> Strip:
    """The line's own style reaches across the whole width."""
    console = widget.app.console
    ground = widget.rich_style + console.get_style(line.style or Style.null())
    over = console.get_style("muted") + Style(bold=False) if dimmed else None
    segments = Segment.apply_style(line.render(console), ground, over)
    return Strip(segments).adjust_cell_length(width, ground)


def wrapped(line: Text, width: int, console: Console) -> list[Text]:
    """What doesn't fit goes on below, inside the margin of its first line."""
    if line.cell_len <= width:
        return [line]
    if len(line) > _LONGEST_WRAPPED:
        line = line[:_LONGEST_WRAPPED].append(f" … {len(line) - _LONGEST_WRAPPED:,} more characters", "muted")
    match = _MARGIN.match(line.plain)
    margin = min(match.end() if match else 0, width // 2)
    parts = line[margin:].wrap(console, max(1, width - margin), overflow="fold")
    heads = [line[:margin], *[Text(" " * margin)] * (len(parts) - 1)]
    return [Text.assemble(head, part, style=line.style) for head, part in zip(heads, parts, strict=True)]
