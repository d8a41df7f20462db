"""A provider that is made of several others, each of which serves some of its resource types."""

from abc import abstractmethod
from collections.abc import Collection, Hashable

from engine.model.plan import Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.diff import Diff
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult


class RoutingProvider(Provider):
    """Passes each call about a single resource on to `provider_for` that resource."""

    @abstractmethod
    def provider_for(self, record: Record) -> Provider: ...

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        return await self.provider_for(Record(urn, inputs=inputs)).check(urn, inputs, old_inputs, seed)

    async def diff(self, old: Record, new: Record) -> Diff:
        return await self.provider_for(new).diff(old, new)

    async def prepare_create(self, new: Record, seed: str) -> Record:
        return await self.provider_for(new).prepare_create(new, seed)

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        return await self.provider_for(new).preview(new, old, vacated=vacated)

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        return await self.provider_for(new).create(new, progress)

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        return await self.provider_for(new).update(old, new, progress)

    async def delete(self, old: Record, progress: Progress) -> None:
        await self.provider_for(old).delete(old, progress)

    async def read(self, record: Record) -> ReadResult | None:
        return await self.provider_for(record).read(record)

    def check_result(self, planned: Step, result: Record) -> None:
        self.provider_for(result).check_result(planned, result)

    def is_steady(self, record: Record) -> bool:
        return self.provider_for(record).is_steady(record)

    def identity(self, record: Record) -> Hashable | None:
        return self.provider_for(record).identity(record)

    def supplies(self, record: Record) -> Collection[Hashable]:
        return self.provider_for(record).supplies(record)

    def requires(self, record: Record) -> Collection[Hashable]:
        return self.provider_for(record).requires(record)

    def holds_data(self, record: Record) -> bool:
        return self.provider_for(record).holds_data(record)

    def declaration(self, record: Record) -> str:
        return self.provider_for(record).declaration(record)
