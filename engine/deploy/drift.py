"""Reads the real objects for a preview and reports their drift. It changes neither them nor the state."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from engine.deploy.operation_calls import OperationCalls
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.model.drift import Drift, FieldDrift, ObjectRead, Unread
from engine.model.errors import StackdeckError, StackWideError
from engine.model.parts import PARTS_BEFORE
from engine.model.paths import overlaps, parse_path, value_at
from engine.model.plan import Op, Request, Step
from engine.model.record import ProviderRef, Record
from engine.model.redaction import Redactor
from engine.model.urn import Urn
from engine.model.values import Secret, Value, map_leaves, reveal
from engine.planning.diff import differences
from engine.planning.scope import Scope, UrnPatterns
from engine.providers.base.provider import ObjectCache
from engine.state.checkpoint import timestamp

LAST_REFRESH = "lastRefreshed"
"""The field of the root's record that says when every object was last read into the state."""


@dataclass(frozen=True, slots=True)
class DriftReport:
    drift: Sequence[Drift] = ()
    unread: Sequence[Record] = ()
    earlier: Mapping[Urn, ObjectRead] = field(default_factory=dict)
    """The earlier reads of objects that the preview didn't read itself."""


async def read_drift(
    records: Mapping[int, Record],
    request: Request,
    registry: ProviderRegistry,
    reporter: Reporter,
    caches: Mapping[str, ObjectCache],
    reads: Mapping[Urn, ObjectRead],
) -> DriftReport:
    """Read the drift of the records in scope. `caches` is keyed by the id of a provider's record."""
    scope = Scope(request, records)
    groups: dict[ProviderRef, list[Record]] = defaultdict(list)
    for record in records.values():
        if record.provider and record.has_managed_object and scope.covers(record.urn):
            groups[record.provider].append(record)

    async def read(ref: ProviderRef, group: list[Record]) -> Sequence[Drift] | None:
        if not request.read_objects:
            return None
        if not (provider := registry.provider(ref)).reads_drift:
            return () if provider.always_refreshes else None
        return await (await registry.verified(ref)).find_drift(group, caches.get(ref.id))

    async def read_or_warn(ref: ProviderRef, group: list[Record]) -> Sequence[Drift] | None:
        try:
            return await read(ref, group)
        except StackWideError:
            # The stored settings may no longer reach the cluster. If the program's don't either, its steps say so.
            return None
        except StackdeckError as error:
            reporter.warn(
                f"compared with the state only: {error.diagnostic.message}", hint=error.diagnostic.hint
            )
            return None

    with OperationCalls(reporter, is_preview=True).about(None, None):
        found = await asyncio.gather(*(read_or_warn(*each) for each in groups.items()))
    unread = [
        record for group, each in zip(groups.values(), found, strict=True) if each is None for record in group
    ]
    earlier = {each.urn: reads[each.urn] for each in unread if request.read_objects and each.urn in reads}
    drift = [drift for each in found for drift in each or ()]
    return DriftReport([*drift, *(each.drift for each in earlier.values() if each.drift)], unread, earlier)


def drift_in_plan(
    found: Iterable[Drift], steps: Sequence[Step], request: Request, redactor: Redactor
) -> Iterator[Drift]:
    """Mark each drift that the plan undoes. Drift that the program has adopted, or deletes, is left out."""
    found, reverts = list(found), UrnPatterns(request.reverts)
    by_urn = (
        {(step.old or step.record).urn: step for step in steps if not step.record.pending_delete}
        if found
        else {}
    )
    for drift in found:
        step = by_urn.get(drift.urn)
        if step and step.op is Op.DELETE:
            continue
        is_undone = drift.urn in reverts or bool(
            step and step.op in (Op.CREATE, Op.REPLACE) and not step.uncertain
        )
        drift = replace(drift, urn=step.urn) if step else drift
        if drift.missing:
            yield replace(drift, reverted=is_undone)
        fields: dict[bool, list[FieldDrift]] = defaultdict(list)
        for each in drift.fields:
            path = parse_path(each.field)
            is_edited = step is not None and any(overlaps(path, changed) for changed in step.changed)
            is_adopted = (
                step and is_edited and reveal(value_at(step.record.inputs, path)) == reveal(each.live)
            )
            if is_undone or not is_adopted:
                fields[is_undone or is_edited].append(_with_secrets_marked(each, redactor))
        yield from (
            replace(drift, fields=tuple(each), reverted=reverted) for reverted, each in fields.items()
        )


def refreshed_drift(stored: Sequence[Record], steps: Sequence[Step]) -> Iterator[Drift]:
    """Find the drift that a refresh has read into the plan's old records, and that its steps undo."""
    changes = [step for step in steps if step.is_change and step.new and step.new.is_physical]
    records = {each.urn: each for each in stored if not (each.pending_delete or each.pending_replacement)}
    for step in changes:
        if (record := records.get((step.old or step.record).urn)) is None:
            continue
        if step.old is None:
            yield Drift(step.urn, missing=True, reverted=True)
        elif fields := tuple(
            FieldDrift.at(path, recorded, live, "", step.old.inputs)
            for path, recorded, live in differences(record.inputs, step.old.inputs)
            if any(overlaps(path, changed) for changed in step.changed)
        ):
            yield Drift(step.urn, fields, reverted=True)


def _with_secrets_marked(drift: FieldDrift, redactor: Redactor) -> FieldDrift:
    def marked(leaf: Value) -> Value:
        return Secret(leaf) if isinstance(leaf, str) and redactor.mask(leaf) != leaf else leaf

    return replace(drift, recorded=map_leaves(drift.recorded, marked), live=map_leaves(drift.live, marked))


def summarise_unread(report: DriftReport, records: Iterable[Record], steps: Iterable[Step]) -> Unread:
    """A resource whose own preview has read its parts doesn't count."""
    unread = report.unread
    read = (
        {step.old.urn for step in steps if step.old and PARTS_BEFORE in step.record.outputs} if unread else ()
    )
    if not (unread := [each for each in unread if each.urn not in read]):
        return Unread()
    refreshed = next((each.extra.get(LAST_REFRESH, "") for each in records if each.urn.is_root), "")
    times = {urn: timestamp(each.time) for urn, each in report.earlier.items() if each.time}
    return Unread(len(unread), min(max(each.modified, refreshed, times.get(each.urn, "")) for each in unread))
