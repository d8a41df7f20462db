"""Decides whether moved resources may use a provider that their new stack has already, and what it is pinned to."""

from collections.abc import Mapping

from engine.model.errors import StackdeckError
from engine.model.paths import format_path
from engine.model.plan import Target
from engine.model.record import ProviderRef, Record
from engine.model.state_move import StackContents
from engine.model.urn import Urn
from engine.model.values import reveal
from engine.planning.diff import changed_paths


def reusable_provider(
    provider: Record, new_urn: Urn, source: StackContents, destination: StackContents
) -> Record | None:
    """Find the destination's provider that takes the place of `provider`. None if that must be copied.

    Raises if the destination has a provider of that name which may reach another target.
    """
    # An earlier move's copy has the same id, and may have been renamed since.
    copy = next(
        (each for each in destination.snapshot.records if each.urn.is_provider and each.id == provider.id),
        None,
    )
    found = copy or destination.snapshot.find(new_urn)
    if found is None:
        return None
    if found.pending_delete:
        raise StackdeckError(
            f"the replacement of {found.urn.label} in {destination.name} is unfinished",
            hint="Run `stackdeck up` in the destination first.",
        )
    if changed := changed_paths(reveal(provider.inputs), reveal(found.inputs)):
        raise StackdeckError(
            f"{destination.name} has {found.urn.label} already, with another {format_path(changed[0][:1])}",
            hint="Give both the same settings, or give the resources an explicit provider with another name.",
        )
    ours, theirs = source.pins.get(provider.id), destination.pins.get(found.id)
    if ours and theirs and _has_resources(found.ref, destination) and not _is_same_place(ours, theirs):
        raise StackdeckError(
            f"{found.urn.label} is pinned to {_place(ours)} in {source.name}, "
            f"but to {_place(theirs)} in {destination.name}",
            hint="Give the resources an explicit provider with another name first.",
        )
    return found


def pins_after_move(
    providers: Mapping[ProviderRef, ProviderRef], source: StackContents, destination: StackContents
) -> dict[str, Target]:
    """Return the destination's pins. A provider that had no resources there takes the source's pin, or its lack."""
    pins = dict(destination.pins)
    for old, new in providers.items():
        if not _has_resources(new, destination):
            pins.pop(new.id, None)
            if old.id in source.pins:
                pins[new.id] = source.pins[old.id]
    return pins


def _has_resources(provider: ProviderRef, stack: StackContents) -> bool:
    return any(each.provider == provider and not each.external for each in stack.snapshot.records)


def _is_same_place(one: Target, other: Target) -> bool:
    # A pin of format 1 has no namespace.
    return one.matches(other) and len({one.namespace, other.namespace} - {""}) < 2


def _place(pin: Target) -> str:
    return f'{pin.label} with the default namespace "{pin.namespace}"' if pin.namespace else pin.label
