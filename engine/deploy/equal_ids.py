"""Finds records that have equal ids but are different objects, before a step takes them for one."""

from collections.abc import Container

from engine.deploy.context import Context
from engine.deploy.operation_calls import OperationCalls
from engine.model.record import Record
from engine.providers.external.same_object import are_two_objects


async def distinguish_equal_ids(context: Context, record: Record, ignored: Container[int] = ()) -> None:
    """Ask the provider about each other record with `record`'s id, except those in `ignored`.

    `ProviderRegistry.same_target` then uses the answers. Other steps run meanwhile, so this ends only when no
    record is left to ask about.
    """
    registry = context.registry
    key = registry.object_key(record)
    if key is None or record.external or not registry.provider(record.provider).is_external:
        return
    asked: list[Record] = []
    while True:
        stored = [
            context.working_state[index] for index in context.objects.holders(record) if index not in ignored
        ]
        others = (each for each in (*stored, *context.objects.reserved(key)) if not each.external)
        if (other := next((each for each in others if each not in asked), None)) is None:
            return
        asked.append(other)
        provider = await registry.verified(record.provider)
        with OperationCalls(context.reporter, is_preview=context.executor.preview).about(record.urn, None):
            if registry.same_target(record, other) and await are_two_objects(provider, record, other):
                registry.distinct.add(record, other)
