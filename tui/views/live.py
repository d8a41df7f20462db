"""The live tree: the state's resources and what they own, with health rolled up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.text import Text

from engine.model.drift import FieldDrift
from engine.model.live import Health, LiveEvent, LiveObject, LiveSnapshot
from engine.model.record import Record
from tui.views.drift import drift_summary, field_lines
from tui.views.rows import Cells, Label
from tui.views.text import ago, facts, joined, literal, paragraph, plural, sections
from tui.views.tree import TreeNode, in_source_order, row_name

_HEALTH_STYLES = {
    Health.UNKNOWN: ("·", "muted"),
    Health.HEALTHY: ("●", "success"),
    Health.PROGRESSING: ("◐", "warning"),
    Health.FAILING: ("✗", "error"),
    Health.MISSING: ("!", "error"),
}


@dataclass(frozen=True, slots=True)
class LiveResource:
    """A record, the object behind it, or both."""

    record: Record | None
    live: LiveObject | None
    worst: LiveObject | None = None
    """The least healthy object at or below this row. On a tie it is the lower one, which is nearer the cause."""
    drift: tuple[FieldDrift, ...] = ()
    above: LiveObject | None = None
    """The object of the parent row."""

    @property
    def health(self) -> Health:
        return self.worst.health if self.worst else Health.UNKNOWN

    @property
    def label(self) -> Label:
        if self.record:
            return Label(row_name(self.record), self.record.urn.kind)
        assert self.live is not None
        return Label(self.live.name, self.live.kind, self.above.name if self.above else "")

    @property
    def is_unwatched(self) -> bool:
        return self.live is not None and not self.live.is_watched

    @property
    def has_drifted(self) -> bool:
        return bool(self.drift) or (self.live is not None and self.live.health is Health.MISSING)

    @property
    def has_problem(self) -> bool:
        """Whether this row itself has drifted or is unhealthy, not only a row below it."""
        return self.has_drifted or (self.health > Health.HEALTHY and self.worst is self.live)


def resource_nodes(
    records: Sequence[Record], live_snapshot: LiveSnapshot, *, with_drift: bool
) -> list[TreeNode[LiveResource]]:
    shown = [record for record in records if not record.urn.is_default_provider]
    # Each comes after its parent.
    entries: list[tuple[str, str | None, Record | None, LiveObject | None]] = [
        (f"{each.urn}#{each.id}", each.parent, each, None)
        if each.pending_delete
        else (each.urn, each.parent, each, live_snapshot.objects.get(each.urn))
        for each in shown
    ]
    for key, *_ in entries:
        entries += [(child.key, key, None, child) for child in live_snapshot.owned.get(key, ())]
    below: dict[str | None, LiveObject] = {}
    nodes = []
    for key, parent, record, live in reversed(entries):
        worst = _worse(live, None if live and live.finished else below.get(key))
        if passed_up := _worse(below.get(parent), worst):
            below[parent] = passed_up
        drift = live.drift if live and with_drift else ()
        nodes.append(
            TreeNode(
                key, parent, LiveResource(record, live, worst, drift, live_snapshot.objects.get(parent or ""))
            )
        )
    nodes.reverse()
    declared = [(in_source_order(node.item.record), node.key, node) for node in nodes if node.item.record]
    return [*(node for *_, node in sorted(declared, key=lambda each: each[:2])), *nodes[len(shown) :]]


def _worse(upper: LiveObject | None, lower: LiveObject | None) -> LiveObject | None:
    if upper is None or lower is None:
        return upper or lower
    return lower if lower.health >= upper.health and lower.health > Health.HEALTHY else upper


def health_sign(health: Health) -> Text:
    return literal(*_HEALTH_STYLES[health])


def health_words(item: LiveResource) -> Text:
    """`1/2 ready: ImagePullBackOff`."""
    own = item.live.status if item.live else ""
    cause = item.worst.status if item.worst and item.worst is not item.live else ""
    if item.health <= Health.HEALTHY or (own and item.health is Health.PROGRESSING):
        cause = ""
    style = "muted" if item.health <= Health.HEALTHY else _HEALTH_STYLES[item.health][1]
    return literal(": ".join(dict.fromkeys(_one_line(each) for each in (own, cause) if each)), style)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def resource_cells(item: LiveResource, indent: int = 0) -> Cells:
    record, live = item.record, item.live
    type_ = record.urn.type if record else "kubernetes:"
    drift, health = drift_summary(type_, item.drift) if item.drift else None, health_words(item)
    status = joined(
        [
            *((drift, health) if item.health <= Health.HEALTHY else (health, drift)),
            literal(plural(live.restarts, "restart"), "warning") if live and live.restarts else None,
            literal(_last_read(live), "muted") if live and not live.is_watched else None,
            literal("protected", "accent") if record and record.protect else None,
            literal("replaced, not yet deleted", "replace") if record and record.pending_delete else None,
        ]
    )
    sign = (
        literal("~", "update") if item.drift and item.health <= Health.HEALTHY else health_sign(item.health)
    )
    return Cells(Text.assemble(" " * indent, sign, " "), status, "" if record else "muted")


def _last_read(live: LiveObject) -> str:
    if live.last_read is None:
        return "not read"
    time = live.last_read.astimezone()
    return (
        f"read at {time:%H:%M}"
        if time.date() == datetime.now(time.tzinfo).date()
        else f"read on {time:%Y-%m-%d}"
    )


def resources_summary(items: Sequence[LiveResource]) -> Text:
    counted = [item for item in items if item.record and item.record.is_physical]
    parts = [
        literal(f"{count:,} {health.name.lower()}", _HEALTH_STYLES[health][1])
        for health in sorted(Health, reverse=True)
        if health and (count := sum(item.health is health for item in counted))
    ]
    drifted = sum(bool(item.drift) for item in counted)
    drift = literal(f"{drifted:,} drifted", "update") if drifted else None
    if unread := sum(item.health is Health.UNKNOWN and item.is_unwatched for item in counted):
        parts.append(literal(f"{unread:,} not read", "muted"))
    return joined([drift, *parts]) or literal(plural(len(counted), "resource"))


def status_page(item: LiveResource, offers: Sequence[Text], *tables: Sequence[Text]) -> list[Text]:
    record, live, worst = item.record, item.live, item.worst
    if live and live.health is Health.MISSING:
        gone = "no longer in the cluster" if live.is_watched else f"was gone when it was {_last_read(live)}"
        return sections([literal(f"It is in the state, but {gone}.", "error")], offers)
    word = item.health.name.lower()
    if item.health is Health.UNKNOWN:
        word = "not read" if item.is_unwatched else "not watched"
    elif item.health is Health.HEALTHY and item.is_unwatched:
        word = "exists"
    detail = health_words(item)
    words = joined([literal(word, "heading"), None if detail.plain.lower() == word else detail])
    head = [Text.assemble(health_sign(item.health), " ", words)]
    if worst and worst is not live and item.health > Health.HEALTHY:
        head.append(literal(f"  in {worst.kind} {worst.name}"))
    if worst and worst.explanation:
        head += paragraph(worst.explanation, indent="  ")
    about = facts(
        [
            ("type", record.urn.type if record else ""),
            ("id", record.id if record else ""),
            ("created", ago(live.created) if live and live.created else ""),
            (
                "last read",
                f"{live.last_read.astimezone():%Y-%m-%d %H:%M:%S}" if live and live.last_read else "",
            ),
            ("containers", ", ".join(live.containers) if live else ""),
            ("restarts", str(live.restarts) if live and live.restarts else ""),
            ("protected", "an update may not delete or replace it" if record and record.protect else ""),
        ]
    )
    return sections(
        head,
        _drift_lines(item.drift),
        offers,
        about,
        *tables,
        _error_lines(record.init_errors if record else ()),
    )


def _error_lines(errors: Sequence[str]) -> list[Text]:
    lines = [line for each in errors for line in paragraph(each, indent="  ")]
    return [literal("last error", "muted"), *lines] if lines else []


def _drift_lines(drift: Sequence[FieldDrift]) -> list[Text]:
    return [literal("Changed since the last update", "heading"), *field_lines(drift)] if drift else []


def event_lines(events: Sequence[LiveEvent]) -> list[Text]:
    lines = []
    for event in events:
        style = "warning" if event.warning else "muted"
        when = ago(event.time) if event.time else ""
        about = [when, f"{event.count:,} times" if event.count > 1 else "", event.subject]
        head = joined(
            [
                literal(event.reason, "warning" if event.warning else ""),
                *(literal(each, "muted") for each in about),
            ]
        )
        lines += [
            Text.assemble(("! " if event.warning else "· ", style), head),
            *paragraph(event.message, indent="  "),
        ]
    return lines or [literal("No events. A cluster keeps them for about an hour.", "muted")]
