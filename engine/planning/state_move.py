"""Plans `state move`: which records change stacks, under which URNs, and which dependencies break."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.record import ProviderRef, Record, Snapshot
from engine.model.state_move import BrokenDependency, MovePlan, StackContents
from engine.model.urn import Urn
from engine.planning.graph import integrity_errors, with_references_changed
from engine.planning.provider_reuse import pins_after_move, reusable_provider
from engine.planning.snapshot_edits import require_urn


def plan_move(
    source: StackContents, destination: StackContents, urns: Sequence[str], *, include_parents: bool = False
) -> MovePlan:
    """Plan the move of `urns` and their descendants. Raise if either state would be invalid afterwards."""
    for each in source, destination:
        _require_valid(each)
    records = source.snapshot.records
    moving = _selected(source.snapshot, urns, include_parents)
    _require_movable(records, moving)

    used = {each.provider for each in records if each.urn in moving}
    providers = [
        each for each in records if each.urn.is_provider and (each.ref in used or each.urn in moving)
    ]
    present = _with_root(destination)
    root = next(each.urn for each in present if each.urn.is_root)
    travelling = [each for each in records if each.urn in moving or each.ref in used]
    new_urns = _new_urns(travelling, root)
    refs = {}
    for provider in providers:
        existing = reusable_provider(provider, new_urns[provider.urn], source, destination)
        refs[provider.ref] = existing.ref if existing else ProviderRef(new_urns[provider.urn], provider.id)
    new_urns |= {old.urn: new.urn for old, new in refs.items()}

    existing_refs = {each.ref for each in present}
    added = [each for each in travelling if refs.get(each.ref) not in existing_refs]
    _require_free_names(added, new_urns, present, destination)
    arrived = (*present, *(_in_destination(each, new_urns, refs, root) for each in added))
    return MovePlan(
        source=source._replace(snapshot=without(source.snapshot, moving)),
        destination=StackContents(
            destination.name, Snapshot(arrived), pins_after_move(refs, source, destination)
        ),
        moved={each.urn: new_urns[each.urn] for each in records if each.urn in moving},
        copied_providers=tuple(each.urn for each in added if each.urn not in moving),
        broken_in_source=tuple(_broken((each for each in records if each.urn not in moving), moving)),
        broken_in_destination=tuple(_broken(added, {each.urn for each in records} - new_urns.keys())),
    )


def without(snapshot: Snapshot, urns: Collection[Urn]) -> Snapshot:
    """Remove resources from a snapshot, and every reference to them."""
    root = next((each.urn for each in snapshot.records if each.urn.is_root), None)
    records = (
        with_references_changed(each, lambda urn: None if urn in urns else urn, root)
        for each in snapshot.records
        if each.urn not in urns
    )
    return replace(snapshot, records=tuple(records))


def _require_valid(stack: StackContents) -> None:
    records = stack.snapshot.records
    # In the flat layout, projects share stack names.
    if foreign := next((each.urn for each in records if each.urn.project != stack.name.project), None):
        raise StackdeckError(
            f'the stack "{stack.name.stack}" holds resources of the project "{foreign.project}", '
            f'not "{stack.name.project}"',
            hint=f"Name it as {foreign.project}/{stack.name.stack}.",
        )
    if found := integrity_errors(records):
        raise StackdeckError(f"the state of {stack.name} is not valid: {found[0]}")


def _selected(snapshot: Snapshot, urns: Sequence[str], include_parents: bool) -> set[Urn]:
    """Find the named resources, their ancestors if those are included, and all descendants of both."""
    selected = {require_urn(snapshot, urn) for urn in urns}
    if provider := min((urn for urn in selected if urn.is_provider), default=None):
        raise StackdeckError(
            "a provider can't be moved by itself",
            hint="Name the resources that use it. It is copied with them.",
            urn=provider,
        )
    for record in reversed(snapshot.records) if include_parents else ():
        parent = record.parent
        if record.urn in selected and parent and not parent.is_root and not parent.is_provider:
            selected.add(parent)
    for record in snapshot.records:
        # A provider directly under the root belongs to the stack, so it is copied even if the root is named.
        is_stack_provider = record.urn.is_provider and record.parent and record.parent.is_root
        if record.parent in selected and not is_stack_provider:
            selected.add(record.urn)
    if moving := {urn for urn in selected if not urn.is_root}:
        return moving
    raise StackdeckError("there is no resource to move")


def _require_movable(records: Sequence[Record], moving: Container[Urn]) -> None:
    replaced_providers = {each.ref for each in records if each.urn.is_provider and each.pending_delete}
    for record in records:
        if record.urn in moving:
            if record.pending_delete or record.pending_replacement or record.provider in replaced_providers:
                raise StackdeckError(
                    "it can't be moved while its replacement is unfinished",
                    hint="Run `stackdeck up` in the source first.",
                    urn=record.urn,
                )
        elif record.provider and record.provider.urn in moving:
            raise StackdeckError(
                f"it would stay, but its provider {record.provider.urn.label} moves with its parent",
                hint="Move this resource too, or give the provider another parent first.",
                urn=record.urn,
            )


def _with_root(destination: StackContents) -> tuple[Record, ...]:
    records = destination.snapshot.records
    if any(each.urn.is_root for each in records):
        return records
    return Record(Urn.root(destination.name.stack, destination.name.project)), *records


def _new_urns(records: Iterable[Record], root: Urn) -> dict[Urn, Urn]:
    """Give each record the URN that the destination's program will. A parent that stays is no longer part of it."""
    urns: dict[Urn, Urn] = {}
    for each in records:
        parent = urns.get(each.parent) if each.parent else None
        urns[each.urn] = Urn.of(root.stack, root.project, each.urn.type, each.urn.name, parent)
    return urns


def _require_free_names(
    added: Iterable[Record],
    new_urns: Mapping[Urn, Urn],
    present: Iterable[Record],
    destination: StackContents,
) -> None:
    taken, claimed = {each.urn for each in present}, set()
    for record in added:
        urn = new_urns[record.urn]
        if urn in taken:
            raise StackdeckError(
                f"{destination.name} has {urn.label} already",
                hint="Give one of the two another name with `stackdeck state rename`.",
            )
        if urn in claimed:
            raise StackdeckError(
                f"without their parents, two resources would be {urn.label} in {destination.name}",
                hint="Add --include-parents, or give one of them another name with `stackdeck state rename`.",
            )
        claimed.add(urn)


def _in_destination(
    record: Record, new_urns: Mapping[Urn, Urn], providers: Mapping[ProviderRef, ProviderRef], root: Urn
) -> Record:
    return replace(
        with_references_changed(record, new_urns.get, root),
        urn=new_urns[record.urn],
        provider=record.provider and providers[record.provider],
        location=record.location if record.urn.project == root.project else None,
        # Pulumi's list of former URNs, which are all the source's.
        extra={name: value for name, value in record.extra.items() if name != "aliases"},
    )


def _broken(records: Iterable[Record], elsewhere: Container[Urn]) -> Iterator[BrokenDependency]:
    for record in records:
        by_property = record.property_dependencies
        needed = [*record.dependencies, *(urn for urns in by_property.values() for urn in urns)]
        for urn in dict.fromkeys([*needed, record.deleted_with, *record.replace_with]):
            if urn and urn in elsewhere:
                properties = tuple(name for name, urns in by_property.items() if urn in urns)
                yield BrokenDependency(record.urn, urn, properties, record.deleted_with == urn)
