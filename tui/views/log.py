"""The part of a log that is in view. No other line is wrapped or styled."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from rich.text import Text

from engine.model.logs import MAX_LINES, MAX_STREAMS, LogLine, LogStatus, LogUpdate
from tui.models.log import add_lines
from tui.views.search import Query
from tui.views.text import fitted, literal, plural, printable

_LABEL_STYLES = "accent", "string", "number", "keyword", "unknown", "key"
_MAX_ALIGNED_LABEL = 24
_MAX_PROBLEMS = 2
_MIN_INDENT = 2


@dataclass(frozen=True, slots=True)
class LogFormat:
    wraps: bool = True
    times: bool = False


class LogWindow:
    """Follows the end of a log. Once it is scrolled up it keeps the lines that it had, until it is back at the end."""

    def __init__(self, wrap: Callable[[Text, int, int], list[Text]]) -> None:
        """`wrap` takes a line, the width, and the indent of the rows after the first."""
        self.status: LogStatus | None = None
        self._wrap = wrap
        self._all: list[LogLine] = []
        self._query = Query(())
        self._matching = self._all
        """Kept apart during a search, so that a rare match outlasts the lines around it."""
        self._held: list[LogLine] | None = None
        self._top = 0, 0
        """In `_held`, the first line in view and its first row in view."""
        self._missed = 0
        self._label_width = 0
        self._format, self._width, self.height = LogFormat(), 0, 0
        self._rows: dict[LogLine, list[Text]] = {}

    @property
    def count(self) -> int:
        return len(self._lines)

    @property
    def position(self) -> Text:
        if self._held is None:
            return literal(plural(self.count, "line") if self.count else "", "muted")
        news = f" · {self._missed:,} new" if self._missed else ""
        return literal(f"paused at {self._top[0] + 1:,} of {self.count:,}{news}", "accent")

    def add(self, update: LogUpdate) -> None:
        self.status, lines = update.status, update.lines
        add_lines(self._all, lines)
        if self._query:
            add_lines(self._matching, lines := self._matches(lines))
        self._missed += len(lines)
        widest = max(map(len, {each.label for each in update.lines}), default=0)
        if (widest := min(widest, _MAX_ALIGNED_LABEL)) > self._label_width:
            self._label_width, self._rows = widest, {}

    def search(self, query: Query) -> None:
        if query != self._query:
            self._query, self._held = query, None
            self._matching = self._matches(self._all) if query else self._all

    def lay_out(self, format_: LogFormat, width: int, height: int) -> None:
        if (format_, width) != (self._format, self._width):
            self._rows, self._top = {}, (self._top[0], 0)
        self._format, self._width, self.height = format_, width, height

    def rows(self) -> list[Text]:
        index, row = self._end() if self._held is None else self._top
        shown = list(islice(self._places(index, row, 1), self.height))
        lines = self._lines
        self._rows = {lines[at]: self._rows_of(at) for at, _ in shown}
        return [self._rows[lines[at]][part] for at, part in shown]

    def move(self, rows: int) -> None:
        end = self._end()
        top = end if self._held is None else self._top
        if abs(rows) > MAX_LINES:
            top = end if rows > 0 else (0, 0)
        elif self._lines:
            *_, top = islice(self._places(*top, 1 if rows > 0 else -1), abs(rows) + 1)
        if top >= end:
            self._held = None
        elif self._held is None:
            self._held, self._missed = list(self._matching), 0
        self._top = top

    @property
    def _lines(self) -> list[LogLine]:
        return self._matching if self._held is None else self._held

    def _matches(self, lines: Sequence[LogLine]) -> list[LogLine]:
        return [each for each in lines if self._query.matches(f"{each.label} {each.text}")]

    def _end(self) -> tuple[int, int]:
        """Return the top of the view that ends with the last row."""
        last = self.count - 1
        places = self._places(last, len(self._rows_of(last)) - 1, -1) if self._lines else ()
        return min(islice(places, self.height), default=(0, 0))

    def _places(self, index: int, row: int, step: int) -> Iterator[tuple[int, int]]:
        """Yield the line and the row within it of each row from this one, downwards or upwards."""
        for at in range(index, self.count if step > 0 else -1, step):
            parts = range(len(self._rows_of(at)))[::step]
            yield from ((at, part) for part in parts if at != index or (part - row) * step >= 0)

    def _rows_of(self, index: int) -> list[Text]:
        line = self._lines[index]
        if line not in self._rows:
            prefix, width = self._prefix(line), self._width
            text = prefix + literal(line.text)
            indent = len(prefix) if _MIN_INDENT < len(prefix) <= width // 3 else _MIN_INDENT
            self._rows[line] = self._wrap(text, width, indent) if self._format.wraps else [_cut(text, width)]
        return self._rows[line]

    def _prefix(self, line: LogLine) -> Text:
        text = Text()
        if self._format.times:
            moment = datetime.fromtimestamp(line.time // 10**9).astimezone()
            text.append(f"{moment:%m-%d %H:%M:%S}.{line.time // 10**6 % 1000:03} ", "muted")
        if line.label:
            style = _LABEL_STYLES[zlib.crc32(line.label.encode()) % len(_LABEL_STYLES)]
            text.append(f"{printable(line.label):{self._label_width}} ", style)
        return text


def _cut(text: Text, width: int) -> Text:
    return fitted(text, width) if text.cell_len > width else text


def status_lines(status: LogStatus) -> list[Text]:
    """Say what is not being read. Sources with the same problem share a line."""
    by_problem: dict[str, list[str]] = {}
    for label, problem in status.problems:
        by_problem.setdefault(" ".join(problem.split()), []).append(label)
    notes = [
        f"{plural(len(labels), 'container') if len(labels) > 1 else labels[0]}: {problem}".removeprefix(": ")
        for problem, labels in by_problem.items()
    ]
    if len(notes) > _MAX_PROBLEMS:
        notes[_MAX_PROBLEMS:] = [f"and {plural(len(notes) - _MAX_PROBLEMS, 'more problem')}"]
    if status.left_out:
        notes.insert(
            0, f"{plural(status.left_out, 'container')} left out: at most {MAX_STREAMS} are read at once"
        )
    return [literal(each, "warning") for each in notes]
