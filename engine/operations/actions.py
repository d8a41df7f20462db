"""Actions on the stack's live objects. The order of `run_action` is what keeps every write in the history.

1. Without the lock, the action is prepared again and compared with the one that was approved.
2. Under the lock, a history entry that says "failed", in case the process ends before it knows better.
3. The write.
4. The entry gets its result. The checkpoint stays as it is throughout.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from engine.deploy.provider_registry import unrecognised_target, wrong_target
from engine.deploy.secret_marks import SecretMarks
from engine.deploy.session import OperationInputs, StackSession
from engine.model.action import MAX_REPLICAS, ActionRequest, PreparedAction, Verb, changed_since_asked
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import LockedError, OutcomeUnknownError, StackdeckError, StalePlanError, StoreError
from engine.model.holder import LockHolder
from engine.model.parts import parts_of
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.update import ACTION_CLUSTER, ACTION_RESOURCE, ACTION_URN, Update, UpdateReport
from engine.model.urn import Urn
from engine.providers.base.provider import Provider
from engine.state.key_change import require_no_key_change
from engine.state.lock import locked_error, user_name
from engine.state.transaction import locked
from engine.support.tasks import uninterrupted

_UNFINISHED = Diagnostic(Severity.ERROR, "no result was recorded, so the change may have been made")


@dataclass(frozen=True, slots=True)
class _Found:
    record: Record
    """The resource, or the one that has the part."""
    provider: Provider
    action: PreparedAction


async def prepare_action(session: StackSession, request: ActionRequest) -> PreparedAction:
    action = (await _prepare(session, request)).action
    if request.verb is Verb.SCALE and request.replicas == action.replicas:
        raise StackdeckError(f"the replicas of {action.label} are {action.replicas} already")
    return action


async def run_action(session: StackSession, approved: PreparedAction, origin: Mapping[str, str]) -> Update:
    """Return the history entry. A write that fails is raised, after its entry has been written."""
    if approved.request.verb is Verb.SCALE and approved.request.replicas is None:
        raise StackdeckError("a scale needs the number of replicas")
    found = await _prepare(session, approved.request)
    _require_as_approved(approved, found.action)
    async with locked(session.state) as lock:
        inputs = await asyncio.to_thread(_read_settled, session)
        summary = await asyncio.to_thread(_describe, session, found, approved, origin)
        transaction = await asyncio.to_thread(
            session.state.transaction, lock, inputs.stored, inputs.vault, summary, inputs.project.runtime
        )
        await uninterrupted(transaction.begin_action(UpdateReport(summary, diagnostics=(_UNFINISHED,))))
        began = time.monotonic()
        failure: StackdeckError | None = None
        try:
            await found.provider.run_action(found.record, approved)
        except OutcomeUnknownError as error:
            hint = "The change may have been made. Look at the object before you try again."
            failure = OutcomeUnknownError(error.diagnostic.message, hint=hint)
        except StackdeckError as error:
            failure = error
        summary = replace(summary, succeeded=failure is None, seconds=time.monotonic() - began)
        errors = (inputs.redactor.mask_diagnostic(failure.diagnostic),) if failure else ()
        try:
            version = await uninterrupted(transaction.end_action(UpdateReport(summary, diagnostics=errors)))
        except StackdeckError as error:
            if failure is None:
                raise StoreError(
                    f"the change was made, but its history entry says that it failed: {error}"
                ) from error
        if failure:
            raise failure
    return SecretMarks(inputs.redactor).update(replace(summary, version=version))


async def _prepare(session: StackSession, request: ActionRequest) -> _Found:
    if request.replicas is not None and not 0 <= request.replicas <= MAX_REPLICAS:
        raise StackdeckError(f"the replicas must be from 0 to {MAX_REPLICAS:,}")
    if holders := await asyncio.to_thread(session.state.lock().holders):
        raise _locked_error(holders)
    inputs = await asyncio.to_thread(_read_settled, session)
    record = _resource_with(inputs, request.urn)
    if record.protect and request.verb is Verb.DELETE_POD and request.owned is None:
        raise StackdeckError(f"{record.urn.label} is protected", hint="Unprotect it first.")
    provider, target = await _pinned_provider(session, inputs, record)
    action = await provider.prepare_action(record, request, target)
    return _Found(record, provider, _masked(action, inputs.redactor.mask))


def _masked(action: PreparedAction, mask: Callable[[str], str]) -> PreparedAction:
    return replace(
        action,
        label=mask(action.label),
        effect=mask(action.effect),
        warnings=tuple(map(mask, action.warnings)),
        job=mask(action.job),
    )


def _locked_error(holders: list[LockHolder]) -> LockedError:
    refusal = locked_error(holders).diagnostic
    return LockedError(refusal.message, hint=f"This needs the lock for its history entry. {refusal.hint}")


def _read_settled(session: StackSession) -> OperationInputs:
    inputs = session.read(with_config=False)
    inputs.require_settled()
    require_no_key_change(session.state)
    return inputs


def _resource_with(inputs: OperationInputs, urn: Urn) -> Record:
    """Find the resource that is `urn`, or that has it as a part."""
    for record in inputs.snapshot.records:
        if not (record.provider and record.id) or record.pending_delete or record.pending_replacement:
            continue
        parts = (part.as_record(record).urn for part in parts_of(record) if not part.unmanaged)
        if record.urn == urn or urn in parts:
            if record.external:
                raise StackdeckError(f"the stack only reads {record.urn.label}, so it doesn't change it")
            return record
    raise StackdeckError(f"{urn.label if urn.well_formed else urn} is not an object of this stack")


async def _pinned_provider(
    session: StackSession, inputs: OperationInputs, record: Record
) -> tuple[Provider, Target]:
    records, pool = inputs.snapshot.records, session.providers
    settings = next(each for each in records if each.urn.is_provider and each.ref == record.provider)
    await pool.load_ahead()
    if pool.get(record.urn.package, settings.inputs).outdated():
        pool.prune()
    provider = pool.get(record.urn.package, settings.inputs)
    if not provider.runs_actions:
        raise StackdeckError(f"the provider of {record.urn.label} has no such action")
    provider.forget()
    if (target := await provider.target()) is None:
        raise StackdeckError(f"the cluster of {record.urn.label} can't be reached")
    pin = inputs.pins.get(settings.id)
    if pin and not pin.matches(target):
        raise wrong_target(pin, target)
    if not pin and not await provider.recognises(
        [each for each in records if each.provider == record.provider]
    ):
        raise unrecognised_target(target)
    return provider, target


def _require_as_approved(approved: PreparedAction, now: PreparedAction) -> None:
    if not approved.target.matches(now.target):
        raise StalePlanError(
            f"this was approved for {approved.target.label}, and the provider now reaches another cluster",
            hint="Nothing was changed.",
        )
    approved.require_same_object(now.uid, now.replicas, now.generation)
    if new := [each for each in now.warnings if each not in approved.warnings]:
        raise changed_since_asked(now.label, "changed", new[0])


def _describe(
    session: StackSession, found: _Found, approved: PreparedAction, origin: Mapping[str, str]
) -> Update:
    """Start the history entry. It has no commit and keeps the last entry's config, since it deploys neither."""
    last, cluster = next(session.state.history.newest_first(), None), found.action.target.label
    about = {ACTION_RESOURCE: found.record.urn, ACTION_URN: approved.request.urn, ACTION_CLUSTER: cluster}
    return Update(
        version=0,
        kind=approved.request.verb,
        succeeded=False,
        started=datetime.now(UTC),
        seconds=0,
        message=f"{approved.summary} on {cluster}",
        user=user_name(),
        environment={**origin, **{key: str(value) for key, value in about.items()}},
        config=last.config if last else {},
    )
