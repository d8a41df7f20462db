"""A preview: it changes no object and no state, and takes no lock."""

import asyncio
import hashlib
import hmac
import os
from collections.abc import Collection
from dataclasses import replace

from engine.deploy.dependents import with_dependents
from engine.deploy.drift import drift_in_plan, refreshed_drift, summarise_unread
from engine.deploy.executor import Previewer
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession, replayed
from engine.deploy.step_log import StepLog
from engine.model.errors import StackdeckError
from engine.model.events import Listener
from engine.model.goal import Outcome
from engine.model.plan import Basis, Kind, Plan, Request
from engine.model.references import PlannedOutputs, StackName
from engine.model.revealed import revealed_outputs
from engine.operations.git_context import GitContextReader, masked_context, undo_warning
from engine.operations.operation import Operation
from engine.operations.reader_warnings import warn_of_readers
from engine.operations.ref_preview import ProjectAtRef
from engine.planning.approval import plan_content
from engine.project.guarding import read_guard
from engine.state.working_state import WorkingState
from engine.support.sources import current_digests

# For a stack that has no key yet. Such a plan's id is the same only within this process.
_PROCESS_KEY = os.urandom(32)


async def preview(
    session: StackSession,
    request: Request,
    listener: Listener,
    git: GitContextReader | None = None,
    at_ref: ProjectAtRef | None = None,
    planned_outputs: PlannedOutputs | None = None,
    ignored_readers: Collection[StackName] = (),
) -> Plan:
    """Compute a plan. Without `git` it has no Git context. `at_ref` is given if the project is a commit's copy."""
    project = session.project
    # Before the file is read, so that an edit in between makes the plan stale.
    sources = await asyncio.to_thread(current_digests, [project.file.name], project.root)
    inputs = await session.start(with_config=needs_config(request))
    request = with_project_options(request, inputs)
    reporter = Reporter(inputs.redactor, listener, session.searched)
    log = StepLog(reporter.show)
    snapshot = inputs.snapshot
    if inputs.is_interrupted:
        snapshot = await asyncio.to_thread(
            replayed, snapshot, inputs.stored, inputs.journal, session.state_keys
        )
        reporter.marks.learn(snapshot.records)
        reporter.warn(
            "another update is running or was interrupted, so this plan can't be applied",
            hint="Wait for it to end, or run `stackdeck recover`.",
        )
    working_state = WorkingState(snapshot.records)
    operation = Operation(
        session,
        inputs,
        request,
        inputs.seed,
        Previewer(working_state),
        reporter,
        log,
        planned_outputs=planned_outputs,
    )
    # Git runs while the program does.
    reading_git = git and asyncio.get_running_loop().run_in_executor(None, git.read, inputs, request.kind)
    await operation.run()
    context = await reading_git if reading_git else None
    # A stack that was destroyed since has nothing to undo.
    if context and snapshot.records and (warning := undo_warning(context)):
        reporter.report(warning)
    if reporter.failed and await asyncio.to_thread(_state_has_changed, session, inputs):
        reporter.warn(
            "the stack has changed since this preview began, which may be the cause of its errors",
            hint="Preview again when the other update has ended.",
        )

    root = next((record for record in working_state.records.values() if record.urn.is_root), None)
    exports = root.outputs if root else {}
    if snapshot.records and not reporter.failed:
        remaining = None if root is None and request.kind is Kind.DESTROY else exports
        await warn_of_readers(session.state, snapshot.outputs, remaining, ignored_readers, reporter)
    steps = with_dependents(log.completed(), operation.deletions)
    sources = {**operation.sources, **sources}
    if at_ref:
        for warning in await asyncio.to_thread(at_ref.warnings, sources, steps):
            reporter.report(warning)
        sources, context = at_ref.portable_sources(sources), at_ref.context(context)
    plan = Plan(
        request=request,
        id="",
        seed=inputs.seed,
        basis=Basis(
            inputs.stored.digest,
            inputs.settings.digest,
            sources,
            dict(operation.targets),
            session.providers.environment(),
        ),
        steps=steps,
        old_outputs=snapshot.outputs,
        new_outputs=exports,
        diagnostics=tuple(reporter.diagnostics),
        renames=tuple(operation.renames),
        drift=tuple(drift_in_plan(operation.drift.drift, steps, request, inputs.redactor)),
        conditional_on=tuple(sorted(log.conditions)),
        unread=summarise_unread(operation.drift, snapshot.records, steps),
        is_guarded=read_guard(inputs.settings),
        failed_steps=tuple(each.step for each in log.steps if each.outcome is Outcome.FAILED),
    )
    plan = reporter.marks.plan(plan, snapshot, revealed_outputs(working_state.records.values()))
    if request.refresh and request.kind is not Kind.REFRESH:
        stored = reporter.marks.snapshot(snapshot).records
        plan = replace(plan, drift=tuple(refreshed_drift(stored, plan.steps)))
    id_ = "" if plan.errors else await asyncio.to_thread(_plan_id, plan, inputs)
    return replace(
        plan, id=id_, seconds=log.seconds, git=context and masked_context(context, inputs.redactor.mask)
    )


def with_project_options(request: Request, inputs: OperationInputs) -> Request:
    """Apply `options.refresh: always`, except with `--refresh=false` or when reverting drift."""
    always = inputs.project.always_refresh and request.read_objects and request.kind is not Kind.REVERT
    return replace(request, refresh=request.refresh or always)


def needs_config(request: Request) -> bool:
    """Whether a request needs config. A destroy or a refresh doesn't: it uses the providers' stored settings."""
    return request.kind not in (Kind.DESTROY, Kind.REFRESH)


def _state_has_changed(session: StackSession, inputs: OperationInputs) -> bool:
    """Whether another update has begun or ended meanwhile. To the preview, its new objects look unmanaged."""
    try:
        # The journal first: an update that ends writes the checkpoint, and only then removes its journal.
        has_begun = inputs.journal is None and session.state.journal() is not None
        return has_begun or session.load().digest != inputs.stored.digest
    except StackdeckError:
        return False


def _plan_id(plan: Plan, inputs: OperationInputs) -> str:
    content = plan_content(plan.request, plan.basis, plan.steps)
    if not plan.has_secrets:
        return hashlib.sha256(content).hexdigest()
    if inputs.vault.provider:
        return inputs.vault.cipher.digest(content)
    return hmac.new(_PROCESS_KEY, content, hashlib.sha256).hexdigest()
