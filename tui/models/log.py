"""Which containers a row's log has, and the lines that are kept of it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from engine.model.live import LiveObject, LiveSnapshot
from engine.model.logs import MAX_LINES, LogLine, LogSource
from engine.model.record import Record

_TIME = attrgetter("time")


class LogSources:
    """Lists the containers at or below a row. It keeps its last answer, since every redraw asks."""

    def __init__(self) -> None:
        self._records: Sequence[Record] = ()
        self._children: dict[str | None, list[str]] = {}
        self._last: tuple[LiveSnapshot, str, list[LogSource]] | None = None

    def below(self, key: str, records: Sequence[Record], snapshot: LiveSnapshot) -> list[LogSource]:
        """The least healthy pod comes first, and those that have completed last."""
        if records is not self._records:
            self._records, self._children, self._last = records, defaultdict(list), None
            for record in records:
                if not record.pending_delete:
                    self._children[record.parent].append(record.urn)
        if not (self._last and self._last[0] is snapshot and self._last[1] == key):
            keys = [key]
            for each in keys:
                keys += self._children.get(each, ())
            pods = {pod.key: pod for each in keys for pod in snapshot.family(each) if pod.containers}
            ordered = sorted(pods.values(), key=lambda pod: (pod.finished, -pod.health))
            sources = [
                LogSource(pod.key, container, _label(pod, container, key, snapshot))
                for pod in ordered
                for container in pod.containers
            ]
            self._last = snapshot, key, sources
        return self._last[2]


def _label(pod: LiveObject, container: str, row: str, snapshot: LiveSnapshot) -> str:
    """`web…x2k4p/proxy`: the pod without its ReplicaSet's hash, unless it is the row, and the container if needed."""
    name, owner = pod.name, snapshot.objects.get(pod.owner or "")
    if owner and owner.kind == "ReplicaSet" and owner.owner:
        name = f"{owner.name.rpartition('-')[0]}…{name[-5:]}"
    parts = ["" if pod.key == row else name, container if len(pod.containers) > 1 else ""]
    return "/".join(filter(None, parts))


def add_lines(kept: list[LogLine], new: Sequence[LogLine]) -> None:
    """Merge lines that are in time order into `kept`, and drop the oldest beyond the limit."""
    if new:
        start = bisect_right(kept, new[0].time, key=_TIME)
        kept[start:] = sorted([*kept[start:], *new], key=_TIME)
        del kept[:-MAX_LINES]
