"""The logs of several containers, as one."""

from dataclasses import dataclass
from typing import NamedTuple

MAX_STREAMS = 50
MAX_LINES = 10_000
MAX_LINE_LENGTH = 4_000


class LogSource(NamedTuple):
    key: str
    """The pod's key in the live snapshot."""
    container: str
    label: str = ""
    """What tells its lines from those of the other sources."""


class LogLine(NamedTuple):
    time: int
    """Nanoseconds since 1970. It never decreases within a source."""
    label: str
    text: str


class LogBatch(NamedTuple):
    """The next lines of one source."""

    lines: list[LogLine]
    problem: str = ""
    """Why no more can be read for now."""


@dataclass(frozen=True, slots=True)
class LogStatus:
    problems: tuple[tuple[str, str], ...] = ()
    """The label and the problem of each source that has one."""
    left_out: int = 0
    """The number of sources that are not read, because of `MAX_STREAMS`."""


class LogUpdate(NamedTuple):
    lines: list[LogLine]
    """The new lines, oldest first. They may be older than lines of an earlier update."""
    status: LogStatus
