"""Turns the bytes of a container's log into masked lines with their times."""

import functools
import os
import re
import time
from datetime import datetime

from engine.model.logs import MAX_LINE_LENGTH, LogLine
from engine.model.redaction import Redactor

_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")
_SECOND = 10**9


class LogParser:
    """Parses one source's log, over any number of requests. It drops what a later request repeats."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._newest = 0
        self._count_at_newest = 0
        self._stamped = False
        self._repeats: int | None = None
        """While a request repeats lines: how many of those at the newest time are still to come."""

    def resume(self) -> dict[str, str]:
        """Prepare for another request, and return its query. The server takes only whole seconds."""
        if not self._stamped:
            return {}
        self._repeats = self._count_at_newest
        return {"sinceTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._newest // _SECOND))}

    def parse(self, raw: list[bytes], redactor: Redactor) -> list[LogLine]:
        times, texts, arrived = [], [], time.time_ns()
        for each in raw:
            moment, text = _split(each.decode(errors="replace").removesuffix("\r"))
            if moment is not None and self._is_repeat(moment):
                continue
            self._stamped |= moment is not None
            if moment is None:
                moment = self._newest if self._stamped else arrived
            # A container's stdout and stderr are stamped separately, so their times can be out of order.
            if moment > self._newest:
                self._newest, self._count_at_newest = moment, 0
            self._count_at_newest += 1
            times.append(self._newest)
            texts.append(text)
        shown = _masked(texts, redactor)
        return [LogLine(moment, self._label, text) for moment, text in zip(times, shown, strict=True)]

    def _is_repeat(self, moment: int) -> bool:
        if self._repeats is None:
            return False
        has_reached_newest = moment == self._newest or self._repeats < self._count_at_newest
        if moment > self._newest or not self._repeats:
            self._repeats = None
        elif has_reached_newest:
            self._repeats -= 1
        return self._repeats is not None


def _split(line: str) -> tuple[int | None, str]:
    """Separate a line from its timestamp. Not every kind of node adds one."""
    match = _TIMESTAMP.match(line)
    if match is None or (second := _second(match[1] + match[3])) is None:
        return None, line
    return second * _SECOND + int((match[2] or "").ljust(9, "0")), line[match.end() :]


@functools.lru_cache(maxsize=256)
def _second(text: str) -> int | None:
    try:
        return int(datetime.fromisoformat(text).timestamp())
    except ValueError:
        return None


def _masked(texts: list[str], redactor: Redactor) -> list[str]:
    # One search of all the lines is much quicker than one for each.
    masked = redactor.mask("\n".join(texts)).split("\n")
    if len(masked) != len(texts):
        masked = list(map(redactor.mask, texts))
    return [
        whole if len(text) <= MAX_LINE_LENGTH else _cut(text, whole, redactor)
        for text, whole in zip(texts, masked, strict=True)
    ]


def _cut(text: str, masked: str, redactor: Redactor) -> str:
    """Shorten a line. The two maskings differ from the start of a secret that the cut would divide."""
    return f"{os.path.commonprefix([redactor.mask(text[:MAX_LINE_LENGTH]), masked])} … (cut)"  # noqa: RUF071
