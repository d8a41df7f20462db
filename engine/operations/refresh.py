"""Brings the state in line with the real objects. It changes nothing but the state."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from engine.deploy.drift import LAST_REFRESH
from engine.deploy.executor import Executor, Skipped, with_outputs
from engine.deploy.operation_calls import OperationCalls
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.deploy.step_log import StepLog
from engine.model.errors import StackdeckError
from engine.model.goal import Outcome
from engine.model.plan import Op, Request, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.diff import changed_paths
from engine.planning.scope import Scope
from engine.state.checkpoint import timestamp
from engine.state.working_state import Entry


async def refresh(
    executor: Executor,
    registry: ProviderRegistry,
    covers: Callable[[Urn], bool],
    reporter: Reporter,
    log: StepLog,
    *,
    shown: bool,
) -> bool:
    """Refresh the records in scope, and return whether all could be read. Without `shown`, it logs only failures."""

    async def read(index: int) -> bool:
        old = executor.working_state[index]
        step = Step(Op.SAME, old.urn, old, old)
        try:
            if old.is_physical and not old.pending_replacement and covers(old.urn):
                step = await read_step(executor, registry, reporter, old)
                if not shown:
                    _require_as_previewed(executor, registry, step)
            if shown:
                await executor.authorise(step)
            _record_step(executor, step, index)
            if shown and (step.is_change or not old.pending_delete):
                log.ended(step)
        except Skipped as reason:
            log.ended(step, Outcome.SKIPPED, str(reason))
        except Exception as error:
            log.ended(step, Outcome.FAILED, reporter.fail(error, old.urn, old.location))
            return False
        return True

    return all(await asyncio.gather(*map(read, executor.working_state.records)))


def note_refresh(executor: Executor) -> None:
    """Record that every object has just been read, for the summary of a later plan that doesn't read them."""
    for index, record in executor.working_state.records.items():
        if record.urn.is_root and not executor.preview:
            executor.keep(replace(record, extra={**record.extra, LAST_REFRESH: timestamp()}), index)


def _require_as_previewed(executor: Executor, registry: ProviderRegistry, step: Step) -> None:
    """Raise if the object changed since the preview. Not for plugins, whose inputs may differ at each read."""
    record = step.record
    if executor.approval and not record.external and not registry.provider(record.provider).is_external:
        executor.approval.require_as_previewed(record, is_missing=step.new is None)


async def refresh_before_plan(
    executor: Executor, registry: ProviderRegistry, request: Request, reporter: Reporter
) -> None:
    """Refresh the resources of providers that declare `always_refreshes`. A record that can't be read is kept."""
    records = executor.working_state.records
    refs = set()
    for ref in {each.provider for each in records.values()}:
        # The steps that need a provider report it if its stored settings are no longer valid.
        with suppress(StackdeckError):
            if ref and registry.provider(ref).always_refreshes:
                refs.add(ref)
    indexes = [index for index, each in records.items() if each.provider in refs and each.is_physical]
    if not indexes:
        return
    scope, said = Scope(request, records), set()

    async def read(index: int) -> None:
        try:
            if scope.covers(records[index].urn) and not records[index].pending_replacement:
                _record_step(executor, await read_step(executor, registry, reporter, records[index]), index)
        except StackdeckError as error:
            if (message := f"compared with the state only: {error.diagnostic.message}") not in said:
                said.add(message)
                reporter.warn(message, hint=error.diagnostic.hint)

    await asyncio.gather(*map(read, indexes))


async def read_step(executor: Executor, registry: ProviderRegistry, reporter: Reporter, old: Record) -> Step:
    """Read a record's object, and return the step that would bring the record in line with it."""
    provider = await registry.verified(old.provider)
    with OperationCalls(reporter, is_preview=executor.preview).about(old.urn, old.location):
        found = await provider.read(replace(old, inputs={}) if old.external else old)
    if found is None:
        return Step(Op.DELETE, old.urn, old, notes=("it no longer exists, and only leaves the state",))
    new = with_outputs(old if old.external else replace(old, inputs=found.inputs), found.id, found.outputs)
    changed = () if old.pending_delete else changed_paths(old.inputs, new.inputs)
    reporter.redactor.learn([new.inputs, new.outputs])
    return Step(Op.UPDATE if changed else Op.SAME, old.urn, old, new, changed=changed)


def _record_step(executor: Executor, step: Step, index: int) -> None:
    if step.new:
        executor.keep(step.new, index)
    else:
        executor.record(Entry(drop=(index,)))
