"""Whether two records with one type and one id are one object. Only their provider can tell.

An id may be unique only within something else, as a Lambda permission's is within its function. It may also be that
the second create overwrote the first, as with a bucket's policy, and then a delete of either would delete both.
"""

import asyncio
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import fingerprint
from engine.providers.base.provider import Provider


class DistinctPairs:
    """The pairs of records that have been found to be two objects."""

    def __init__(self) -> None:
        self._pairs: set[frozenset[bytes]] = set()

    def add(self, one: Record, other: Record) -> None:
        self._pairs.add(_key(one, other))

    def has(self, one: Record, other: Record) -> bool:
        return bool(self._pairs) and _key(one, other) in self._pairs


def _key(*records: Record) -> frozenset[bytes]:
    return frozenset(fingerprint([each.urn.type, each.id, each.inputs]) for each in records)


async def are_two_objects(provider: Provider, one: Record, other: Record) -> bool:
    """True if neither, as it is now, could be updated in place to what the other declares."""
    if not await _needs_replacement(provider, one, other):
        return False
    one_now, other_now = await asyncio.gather(_refreshed(provider, one), _refreshed(provider, other))
    if one_now is None or other_now is None:
        return one_now is not other_now
    return await _needs_replacement(provider, one_now, other) and await _needs_replacement(
        provider, other_now, one
    )


async def _needs_replacement(provider: Provider, old: Record, declared: Record) -> bool:
    return bool((await provider.diff(old, replace(old, inputs=declared.inputs, ignore_changes=()))).replaces)


async def _refreshed(provider: Provider, record: Record) -> Record | None:
    """None if it is gone. Not every plugin can read, so after an error the state's version stands."""
    try:
        found = await provider.read(record)
    except StackdeckError:
        return record
    return replace(record, inputs=found.inputs, outputs=found.outputs) if found else None
