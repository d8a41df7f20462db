"""The providers of one operation, and the guard that each reaches the target that the stack is pinned to."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from engine.deploy.executor import Executor
from engine.model.errors import StackdeckError, StackWideError
from engine.model.plan import Target
from engine.model.plugin import Extension
from engine.model.record import ProviderRef, Record
from engine.model.urn import Urn
from engine.model.values import has_unknown
from engine.providers.base.provider import Provider
from engine.providers.external.same_object import DistinctPairs
from engine.providers.packages.pool import ProviderPool
from engine.support.tasks import mark_error_retrieved

_RETARGET = (
    "Select the right cluster or account. If the stack has really moved, run `stackdeck stack retarget`."
)


class ProviderRegistry:
    def __init__(self, pool: ProviderPool, executor: Executor, pins: dict[str, Target]) -> None:
        self.pool = pool
        self.pins = dict(pins)
        self.targets: dict[Urn, Target] = {}
        """The target of each provider that was used."""
        self.distinct = DistinctPairs()
        self._executor = executor
        self._providers: dict[str, Provider] = {}
        self._records: dict[str, Record] = {}
        self._members: dict[str, list[Record]] = defaultdict(list)
        self._extensions: dict[str, set[Extension]] = defaultdict(set)
        self._reached: dict[Provider, asyncio.Future[Target | None]] = {}
        self._pinning = asyncio.Lock()
        for record in executor.working_state.records.values():
            self.note(record)

    def note(self, record: Record) -> None:
        """Register an old record, or a provider as the program now declares it."""
        if record.provider and record.extension:
            self._extensions[record.provider.id].add(record.extension)
        if record.urn.is_provider:
            self._records[record.id] = record
            self._providers.pop(record.id, None)
        elif record.provider and not record.external and not record.pending_replacement:
            self._members[record.provider.id].append(record)

    def has(self, ref: ProviderRef | None) -> bool:
        return ref is not None and ref.id in self._records

    def record(self, ref: ProviderRef | None) -> Record:
        if ref is None or ref.id not in self._records:
            raise StackdeckError("its provider is not in the state")
        return self._records[ref.id]

    def provider(self, ref: ProviderRef | None) -> Provider:
        """Get a provider without contacting or verifying its target."""
        record = self.record(ref)
        if record.id not in self._providers:
            self._providers[record.id] = self.configured(record)
            for extension in self._extensions.get(record.id, ()):
                self._providers[record.id].extend(extension)
        return self._providers[record.id]

    def extend(self, ref: ProviderRef | None, extension: Extension | None) -> None:
        """Make a provider serve an extension package too."""
        if extension:
            self.provider(ref).extend(extension)

    def configured(self, provider_record: Record) -> Provider:
        return self.pool.get(provider_record.urn.package, provider_record.inputs, provider_record.ref)

    async def verified(self, ref: ProviderRef | None) -> Provider:
        """Get an old record's provider, after verifying that it reaches the target where the record was created."""
        provider = self.provider(ref)
        assert ref is not None
        if target := await self.target_of(provider):
            pin = await self.pinned(ref.id, provider)
            if pin and not pin.matches(target):
                raise wrong_target(pin, target)
            provider.pin_namespace(pin.namespace if pin else "")
            # A leftover shares its URN with a successor, which may well reach another place.
            if not self._records[ref.id].pending_delete:
                self.targets.setdefault(self._records[ref.id].urn, target)
        return provider

    async def for_declared(self, ref: ProviderRef | None) -> Provider:
        """Get a provider, verified and pinned. Its own step does both, but an update may leave that step out."""
        provider = await self.verified(ref)
        assert ref is not None
        if target := await self.target_of(provider):
            await self.pin(ref.id, target)
        return provider

    def is_unknown(self, ref: ProviderRef | None) -> bool:
        """Whether some of its settings are not known yet."""
        return has_unknown(self.record(ref).inputs)

    async def target_of(self, provider: Provider) -> Target | None:
        """Get a provider's target. The provider is asked once, however many resources wait for the answer."""
        if provider not in self._reached:
            self._reached[provider] = asyncio.ensure_future(provider.target())
            self._reached[provider].add_done_callback(mark_error_retrieved)
        try:
            answer = self._reached[provider]
            return answer.result() if answer.done() else await asyncio.shield(answer)
        except StackdeckError as error:
            raise StackWideError(error.diagnostic.message, hint=error.diagnostic.hint) from error

    async def pinned(self, provider_id: str, successor: Provider) -> Target | None:
        """Get the target of an old provider's resources. None if it has no resources, so any target is allowed.

        A stack that comes from Pulumi has no pin. It gets one where its objects are found.
        """
        members = self._members.get(provider_id)
        if not members:
            return None
        if provider_id not in self.pins:
            async with self._pinning:
                if provider_id not in self.pins:
                    await self._find(provider_id, members, successor)
        return self.pins.get(provider_id)

    async def _find(self, provider_id: str, members: list[Record], successor: Provider) -> None:
        tried = None
        for candidate in dict.fromkeys([successor, self.provider(self._records[provider_id].ref)]):
            if target := await self.target_of(candidate):
                if await candidate.recognises(members):
                    return await self.pin(provider_id, target)
                tried = tried or target
        if tried:
            raise unrecognised_target(tried)
        return None

    async def pin(self, provider_id: str, target: Target) -> None:
        known = self.pins.get(provider_id)
        # Only `stack retarget` changes the default namespace of a provider that has resources.
        if known and known.namespace and known.matches(target) and self._members.get(provider_id):
            target = replace(target, namespace=known.namespace)
        # A user who can't read the cluster's id must not weaken a pin that has it.
        if known != target and (target.id or not known or not known.matches(target)):
            self.pins[provider_id] = target
            await self._executor.pin(self.pins)

    def object_key(self, record: Record) -> Hashable | None:
        """Return a key that is equal for two records that may be one object. `same_target` decides if they are."""
        if not record.is_physical or record.pending_replacement:
            return None
        try:
            identity = self.provider(record.provider).identity(record)
        except StackdeckError:
            return None
        return identity and (record.urn.package, identity)

    def same_object(self, one: Record, other: Record) -> bool:
        key = self.object_key(one)
        return key is not None and key == self.object_key(other) and self.same_target(one, other)

    def same_target(self, one: Record, other: Record) -> bool:
        """Whether two records' providers reach one target. True if that isn't known."""
        if self.distinct.has(one, other):
            return False
        pins = [self.pins.get(record.provider.id) if record.provider else None for record in (one, other)]
        return pins[0] is None or pins[1] is None or pins[0].matches(pins[1])


def unrecognised_target(target: Target) -> StackWideError:
    return StackWideError(f"none of this stack's objects were found in {target.label}", hint=_RETARGET)


def wrong_target(pin: Target, target: Target) -> StackWideError:
    now = "another cluster now answers there" if pin.label == target.label else f"this is {target.label}"
    return StackWideError(f"the stack is pinned to {pin.label}, but {now}", hint=_RETARGET)
