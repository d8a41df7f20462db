"""What the server deletes along with the objects that an operation deletes, and when that is refused.

A preview puts these dependents into the plan. An update looks for them again before its first write and before it
deletes. Both refuse to delete in this way what the stack protects, retains or still declares.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from engine.deploy.operation_calls import OperationCalls
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.model.errors import StackdeckError, StackWideError, StalePlanError
from engine.model.parts import parts_of
from engine.model.paths import overlaps
from engine.model.plan import Dependent, Op, Plan, Step
from engine.model.record import Record
from engine.planning.parts import part_steps
from engine.providers.base.provider import Provider

_OWNERS = ("metadata", "ownerReferences")
_MAX_NAMED = 5


@dataclass(frozen=True, slots=True)
class Deletion:
    """An object that a step deletes: its resource's own, or one of its parts."""

    step: Step
    record: Record
    dependents: Sequence[Dependent] = ()


class DependentSearch:
    """Finds the objects that the server deletes along with others. An instance lists the objects only once."""

    def __init__(
        self, registry: ProviderRegistry, reporter: Reporter, calls: OperationCalls | None = None
    ) -> None:
        """With a preview's `calls`, it uses the lists that the preview's steps have begun."""
        self._registry = registry
        self._calls = calls or OperationCalls(reporter, is_preview=True)

    async def find(self, steps: Iterable[Step]) -> list[Deletion]:
        steps = list(steps)
        groups: dict[Provider, list[Deletion]] = defaultdict(list)
        for deletion in (each for step in steps for each in _deletions(step)):
            if provider := await self._provider_of(deletion):
                groups[provider].append(deletion)
        if not groups:
            return []
        released = {
            self._identity(step.record)
            for step in steps
            if step.op is Op.UPDATE and any(overlaps(_OWNERS, path) for path in step.changed)
        }
        with self._calls.about(None, None):
            found = await asyncio.gather(
                *(
                    provider.dependents([each.record for each in group], released)
                    for provider, group in groups.items()
                )
            )
        return [
            replace(deletion, dependents=dependents)
            for group, its in zip(groups.values(), found, strict=True)
            for deletion, dependents in zip(group, its, strict=True)
        ]

    async def _provider_of(self, deletion: Deletion) -> Provider | None:
        """Get the old provider. None if it is unreachable and the replacement is uncertain; the update retries."""
        try:
            return await self._registry.verified(deletion.record.provider)
        except StackWideError:
            if deletion.step.uncertain:
                return None
            raise

    def refusals(
        self, deletions: Sequence[Deletion], staying: Iterable[Record], created: Collection[str] = ()
    ) -> list[StackdeckError]:
        """Return an error for each deletion that would also delete the object of a record in `staying`.

        `created` has the URNs of those records whose objects don't exist yet.
        """
        # Without the right to list, only a container such as a Namespace can still be checked, and those hold data.
        deletions = [
            each
            for each in deletions
            if each.dependents or self._registry.provider(each.record.provider).holds_data(each.record)
        ]
        if not deletions:
            return []
        by_identity: dict[Hashable, list[Record]] = defaultdict(list)
        by_requirement: dict[Hashable, list[tuple[Record, bool]]] = defaultdict(list)
        for whole in (each for each in staying if each.is_physical and not each.external):
            provider = self._registry.provider(whole.provider)
            for record in _objects_of(whole):
                if whole.urn not in created:
                    by_identity[provider.identity(record)].append(record)
                for needed in provider.requires(record):
                    by_requirement[needed].append((record, whole.urn in created))
        errors = []
        for deletion in (each for each in deletions if not each.step.uncertain):
            supplied = self._registry.provider(deletion.record.provider).supplies(deletion.record)
            # After a delete-first replacement, what the same update creates goes into the new object.
            inside = [
                record
                for each in supplied
                for record, is_new in by_requirement.get(each, ())
                if not (is_new and deletion.step.delete_first)
            ]
            owned = [record for each in deletion.dependents for record in by_identity.get(each.identity, ())]
            lost = {
                each.urn: each
                for each in (*inside, *owned)
                if self._registry.same_target(deletion.record, each)
            }
            if lost:
                errors.append(_refusal(deletion, list(lost.values())))
        return errors

    def require_planned(self, deletions: Iterable[Deletion], plan: Plan, outcome: str) -> None:
        """Raise if something would be deleted that the plan doesn't name. `outcome` says what has been done so far."""
        deletions = [
            each for each in deletions if not all(dependent.generated for dependent in each.dependents)
        ]
        if not deletions:
            return
        named = {each.uid for step in plan.steps for each in step.also_deletes}
        own = {self._identity(each.record) for step in plan.steps for each in _deletions(step)}
        # The user has been asked about these deletes, with their dependents.
        asked = {step.key for step in plan.steps if step.is_undetermined}
        for deletion in deletions:
            if deletion.step.op is Op.DELETE and deletion.step.key in asked:
                continue
            unseen = [
                each
                for each in deletion.dependents
                if not each.generated and each.uid not in named and each.identity not in own
            ]
            if unseen:
                raise StalePlanError(
                    f"deleting it would also delete {_listed([each.label for each in unseen])}, "
                    "which the plan doesn't have",
                    hint=f"{outcome} Preview again, and approve the new plan.",
                    urn=deletion.step.urn,
                )

    def _identity(self, record: Record) -> Hashable | None:
        has_provider = record.is_physical and self._registry.has(record.provider)
        return self._registry.provider(record.provider).identity(record) if has_provider else None


def with_dependents(steps: Iterable[Step], deletions: Iterable[Deletion]) -> tuple[Step, ...]:
    found: dict[str, list[Dependent]] = defaultdict(list)
    for deletion in (each for each in deletions if each.dependents):
        found[deletion.step.key] += deletion.dependents

    def completed(step: Step) -> Step:
        dependents = tuple(found[step.key])
        holds_data = step.holds_data or any(each.holds_data for each in dependents)
        return replace(step, also_deletes=dependents, holds_data=holds_data)

    return tuple(completed(step) if found and step.key in found else step for step in steps)


def retained_by(steps: Iterable[Step]) -> list[Record]:
    """The records that leave the state in these steps, and whose objects must stay."""
    leaving = (step.old for step in steps if step.op in (Op.DELETE, Op.REPLACE, Op.DELETE_REPLACED))
    return [each for each in leaving if each and each.retain_on_delete and not each.pending_replacement]


def _deletions(step: Step) -> list[Deletion]:
    if step.old is None or step.old.pending_replacement:
        return []
    if step.deletes_object:
        return [Deletion(step, each) for each in _objects_of(step.old, managed_only=True)]
    gone = (each for each in part_steps(step) if each.op is Op.DELETE) if step.op is Op.UPDATE else ()
    return [Deletion(step, replace(each.record, provider=step.old.provider)) for each in gone]


def _objects_of(record: Record, *, managed_only: bool = False) -> list[Record]:
    """The record itself, or its parts with its provider and its options."""
    parts = [part.as_record(record) for part in parts_of(record) if not (managed_only and part.unmanaged)]
    return [
        replace(
            each, provider=record.provider, protect=record.protect, retain_on_delete=record.retain_on_delete
        )
        for each in parts
    ] or [record]


def _refusal(deletion: Deletion, lost: Sequence[Record]) -> StackdeckError:
    def described(record: Record) -> str:
        if record.protect:
            return f"{record.urn.label} (protected)"
        return f"{record.urn.label} ({'retained on delete' if record.retain_on_delete else 'still in the stack'})"

    step = deletion.step
    lost = sorted(lost, key=lambda each: (not each.protect, not each.retain_on_delete, each.urn))
    verb = "deleting" if step.op is Op.DELETE else "replacing"
    subject = (
        f"{verb} it"
        if deletion.record.urn == step.record.urn or step.op is Op.REPLACE
        else f"deleting {deletion.record.id}"
    )
    return StackdeckError(
        f"{subject} would also delete {_listed([described(each) for each in lost])}",
        hint="To keep those, keep this too, or give it the option retain_on_delete=True. To let them go, drop their "
        "protect and retain_on_delete, and remove them from the program or give them the option deleted_with.",
        urn=step.urn,
        location=step.location,
    )


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")
