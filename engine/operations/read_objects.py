"""Reads the objects that no watch follows, to find their drift. It writes nothing, and takes no lock.

It starts providers of its own and ends them afterwards, so that a slow read never holds up a preview. Each result
goes into the session as it arrives, with the state that it was compared with.
"""

import asyncio
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from engine.deploy.executor import Previewer
from engine.deploy.operation_calls import OperationCalls
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession
from engine.model.drift import Drift, FieldDrift, ObjectRead
from engine.model.errors import StackdeckError
from engine.model.events import ignore
from engine.model.live import Health, LiveObject
from engine.model.paths import format_path, is_ignored
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import ABSENT, Props, conceal, masked
from engine.operations.refresh import read_step
from engine.planning.diff import Diff, differences
from engine.state.working_state import WorkingState
from engine.support.tasks import uninterrupted

_MAX_READS_IN_FLIGHT = 10
_READ_TIMEOUT_SECONDS = 300


def unwatched(records: Iterable[Record], watched: Container[str]) -> list[Record]:
    """Return the records with an object of a package that is not `watched`."""
    return [
        each
        for each in records
        if each.has_managed_object and each.provider and each.provider.urn.package not in watched
    ]


def as_live_object(record: Record, read: ObjectRead | None) -> LiveObject:
    """Describe an unwatched object as it was last read, with its secrets masked."""
    found = LiveObject(record.urn, None, record.urn.kind, record.urn.name, Health.UNKNOWN, is_watched=False)
    if read and read.time:
        drift = read.drift or Drift(record.urn)
        fields = (
            replace(each, recorded=masked(each.recorded), live=masked(each.live)) for each in drift.fields
        )
        health = Health.MISSING if drift.missing else Health.HEALTHY
        found = replace(
            found,
            health=health,
            status="missing" if drift.missing else "",
            drift=tuple(fields),
            last_read=read.time,
        )
    if record.init_errors and found.health is not Health.MISSING:
        found = replace(found, health=Health.FAILING, status="its last update failed")
    if read and read.error:
        health = Health.UNKNOWN if found.health is Health.HEALTHY else found.health
        found = replace(found, health=health, status="the read failed", explanation=read.error)
    return found


async def read_objects(
    session: StackSession, watched: Container[str], on_read: Callable[[], None], *, only_outdated: bool
) -> None:
    """Read the objects of every package that is not `watched`.

    `only_outdated` reads just those that were read before, and that an update may have changed since.
    """
    inputs = await asyncio.to_thread(session.read, with_config=False)
    if inputs.is_interrupted:
        raise StackdeckError(
            "an update is running or was interrupted, so the objects may be ahead of the state"
        )
    current = session.current_reads(inputs.snapshot.records, inputs.stored.digest)
    records = unwatched(inputs.snapshot.records, watched)
    session.reads = {each.urn: session.reads[each.urn] for each in records if each.urn in session.reads}
    if only_outdated:
        records = [each for each in records if each.urn in session.reads and each.urn not in current]
    reader, slots = _Reader(session, inputs), asyncio.Semaphore(_MAX_READS_IN_FLIGHT)

    async def read(record: Record) -> None:
        result = ObjectRead(record, inputs.stored.digest)
        try:
            async with slots:
                result = replace(result, drift=await reader.drift_of(record), time=datetime.now(UTC))
        except Exception as error:
            result = replace(current.get(record.urn, result), error=reader.reporter.mask(error))
        session.reads[record.urn] = result
        on_read()

    try:
        await asyncio.gather(*map(read, records))
    finally:
        await uninterrupted(reader.registry.pool.close())


class _Reader:
    def __init__(self, session: StackSession, inputs: OperationInputs) -> None:
        self._executor = Previewer(WorkingState(inputs.snapshot.records))
        self.registry = ProviderRegistry(session.providers.separate(), self._executor, inputs.pins)
        self.reporter = Reporter(inputs.redactor, ignore)

    async def drift_of(self, record: Record) -> Drift | None:
        seconds = record.timeouts.read or _READ_TIMEOUT_SECONDS
        try:
            async with asyncio.timeout(seconds):
                with OperationCalls(self.reporter, is_preview=True).about(record.urn, record.location):
                    found = (await read_step(self._executor, self.registry, self.reporter, record)).new
                    if found is None:
                        return Drift(record.urn, missing=True)
                    provider = self.registry.provider(record.provider)
                    if provider.is_plugin and found.inputs == record.inputs:
                        found = replace(found, inputs=_inputs_from_outputs(record, found))
                    # A difference is drift only if the provider would undo it.
                    diff = await provider.diff(found, record) if found.inputs != record.inputs else Diff()
        except TimeoutError:
            raise StackdeckError(f"the read timed out after {seconds:g} s") from None
        marks = self.reporter.marks
        fields = tuple(_fields(marks.record(record), marks.record(found), diff, self.reporter.redactor))
        return Drift(record.urn, fields) if fields else None


def _inputs_from_outputs(record: Record, found: Record) -> Props:
    """Some plugins read only outputs. Take each changed one for the input of its name."""
    names = record.inputs.keys() & found.outputs.keys()
    return record.inputs | {
        name: found.outputs[name] for name in names if found.outputs[name] != record.outputs.get(name)
    }


def _fields(record: Record, found: Record, undoing: Diff, redactor: Redactor) -> Iterator[FieldDrift]:
    """Yield the differences that `undoing` changes. If it has changes under other names only, yield them all."""
    every = list(differences(record.inputs, found.inputs)) if undoing.changed else []
    names = {path[:1] for path in undoing.changed}
    for path, recorded, live in [each for each in every if each[0][:1] in names] or every:
        # Providers keep their own notes under such names, such as `__defaults`.
        if any(str(part).startswith("__") for part in path) or is_ignored(path, record.ignore_changes):
            continue
        if redactor.mask(format_path(path)) != format_path(path):
            path = path[:1]
            recorded, live = (each if each is ABSENT else conceal(each) for each in (recorded, live))
        yield FieldDrift.at(path, recorded, live, "", found.inputs)
