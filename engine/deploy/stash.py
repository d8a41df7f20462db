"""`pulumi.Stash`: a resource that keeps its first input as its output, and exists only in the state."""

import uuid

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult

STASH = "pulumi:index:Stash"


class Stashes(Provider):
    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        _require_stash(urn)
        if inputs.keys() != {"input"}:
            raise StackdeckError('a Stash takes exactly one property, "input"')
        return inputs

    async def diff(self, old: Record, new: Record) -> Diff:
        return Diff(changed_paths(old.inputs, new.inputs))

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        return PreviewResult(_outputs(new, old))

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        return CreateResult(str(uuid.uuid4()), _outputs(new, None))

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        return _outputs(new, old)

    async def delete(self, old: Record, progress: Progress) -> None:
        _require_stash(old.urn)

    async def read(self, record: Record) -> ReadResult | None:
        _require_stash(record.urn)
        if not record.inputs:
            raise StackdeckError("a Stash exists only in the state, so it can't be imported or read")
        return ReadResult(record.id, record.inputs, record.outputs)


def _outputs(new: Record, old: Record | None) -> Props:
    given = new.inputs["input"]
    return {"input": given, "output": old.outputs.get("output") if old else given}


def _require_stash(urn: Urn) -> None:
    if urn.type != STASH:
        raise StackdeckError(f"the resource type {urn.type} is not supported")
