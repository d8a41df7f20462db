"""Asks the provider whether two records with the same type and id are the same object.

An id may be unique only within a scope, as a Lambda permission's is within its function. Alternatively,
the second create overwrote the first, as with a bucket policy, and then deleting either would delete both.
"""

import asyncio
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.plugin import settings_of
from engine.model.record import Record
from engine.model.values import Props, fingerprint
from engine.providers.base.provider import Provider


class DistinctPairs:
    """The pairs of records that have been found to be two objects."""

    def __init__(self) -> None:
        self._pairs: set[frozenset[bytes]] = set()

    def add(self, one: Record, other: Record) -> None:
        self._pairs.add(_key(one, other))

    def has(self, one: Record, other: Record) -> bool:
        return bool(self._pairs) and _key(one, other) in self._pairs


def settings_key(config: Props) -> bytes:
    """Fingerprint a provider's settings, apart from its version. An id is unique only under equal settings."""
    return fingerprint({key: value for key, value in settings_of(config).items() if key != "version"})


def _key(*records: Record) -> frozenset[bytes]:
    return frozenset(fingerprint([each.urn.type, each.id, each.inputs]) for each in records)


async def are_two_objects(provider: Provider, one: Record, other: Record) -> bool:
    """Return True if neither live object could be updated in place to the other's inputs."""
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
    """Return the refreshed record, or None if the object is gone. Not every plugin can read, so an error keeps it."""
    try:
        found = await provider.read(record)
    except StackdeckError:
        return record
    return replace(record, inputs=found.inputs, outputs=found.outputs) if found else None
