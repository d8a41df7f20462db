"""An update: under the lock, check that the plan still holds, then run the operation again for real."""

import asyncio
from dataclasses import replace

from engine.deploy.applier import Applier, Controls
from engine.deploy.reporter import Reporter
from engine.deploy.session import StackSession
from engine.deploy.step_log import StepLog
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError, StoreError
from engine.model.events import Listener
from engine.model.goal import Outcome
from engine.model.plan import Kind, Op, Plan, Request, count_changed_outputs, count_steps
from engine.model.record import Action, PendingOperation, Snapshot
from engine.model.revealed import revealed_outputs
from engine.model.update import Update, UpdateReport
from engine.model.values import has_unknown
from engine.operations.operation import Operation
from engine.operations.preflight import require_plan_holds
from engine.operations.preview import needs_config, with_project_options
from engine.operations.provenance import describe_update
from engine.planning.approval import Approval
from engine.planning.data_loss import losses_in, require_consent
from engine.state.interface import Transaction
from engine.state.key_change import require_no_key_change
from engine.state.transaction import locked
from engine.state.working_state import WorkingState
from engine.support.tasks import uninterrupted


async def update(
    session: StackSession, approved: Plan | Request, listener: Listener, controls: Controls, message: str
) -> UpdateReport:
    """Apply a plan, or a request without a preview.

    Raises if nothing was changed, or if the state couldn't be written. Cancelling it abandons the running
    steps, and still records what is known.
    """
    plan = approved if isinstance(approved, Plan) else None
    request = approved.request if isinstance(approved, Plan) else approved
    if plan and plan.errors:
        raise StackdeckError("a plan with errors can't be applied")
    if plan and plan.conditional_on:
        raise StackdeckError(
            f"the plan is conditional on the update of {', '.join(map(str, plan.conditional_on))}",
            hint="Nothing was changed. Update that first, and then preview again.",
        )
    controls = replace(controls, may_lose_data=(*controls.may_lose_data, *request.replaces))
    if plan:
        losses = [step.urn for step in losses_in(plan) if not step.uncertain]
        require_consent(losses, controls.may_lose_data, "Nothing was changed.")
    if request.kind is Kind.UPDATE:
        await session.runner.validate(session.program)
    session.providers.forget()
    async with locked(session.state) as lock:
        inputs = await session.start(with_config=needs_config(request))
        inputs.require_settled()
        await asyncio.to_thread(require_no_key_change, session.state)
        if inputs.vault.uses_key_service:
            # Any step may return a secret, so a denied key must show before the first write.
            await asyncio.to_thread(lambda: inputs.vault.cipher)
        if plan:
            await require_plan_holds(session, inputs, plan)
            if plan.has_secrets:
                await asyncio.to_thread(lambda: inputs.vault.cipher)
        else:
            request = with_project_options(request, inputs)
        session.providers.prepare_update()
        summary = await asyncio.to_thread(describe_update, inputs, request.kind, message)
        summary = replace(
            summary, restored_version=request.version, environment={**summary.environment, **controls.origin}
        )

        reporter = Reporter(inputs.redactor, listener)
        log = StepLog(reporter.show)
        reporter.marks.learn(step.record for step in (plan.steps if plan else ()))
        working_state = WorkingState(inputs.snapshot.records)
        transaction = await asyncio.to_thread(
            session.state.transaction, lock, inputs.stored, inputs.vault, summary, inputs.project.runtime
        )
        opening = Snapshot(inputs.snapshot.records, _planned_creates(plan) if plan else ())
        header = {"kind": summary.kind, "user": summary.user, "started": summary.started.isoformat()}
        opened = asyncio.ensure_future(transaction.begin(reporter.marks.snapshot(opening), header))
        try:
            journal = await uninterrupted(opened)
            applier = Applier(
                working_state, journal, transaction, reporter, log, Approval(plan) if plan else None, controls
            )
            seed = plan.seed if plan else inputs.seed
            await Operation(
                session,
                inputs,
                request,
                seed,
                applier,
                reporter,
                log,
                controls.stop,
                exports_on_error=controls.exports_on_error,
            ).run()
        except asyncio.CancelledError:
            controls.stop.set()
            log.abandon()
            raise
        finally:
            session.providers.forget()
            if opened.exception() is None:
                if controls.stop.is_set() and not reporter.failed:
                    reporter.report(Diagnostic(Severity.ERROR, "the update was stopped before its end"))
                ending = _commit(
                    transaction, inputs.snapshot, working_state.snapshot(), summary, reporter, log, plan
                )
                report = await uninterrupted(ending)
        return report


def _planned_creates(plan: Plan) -> tuple[PendingOperation, ...]:
    made = (
        step.new
        for step in plan.steps
        if step.op in (Op.CREATE, Op.REPLACE) and step.new and step.new.is_physical and not step.new.external
    )
    return tuple(
        PendingOperation(
            Action.CREATING,
            replace(new, outputs={key: item for key, item in new.outputs.items() if not has_unknown(item)}),
        )
        for new in made
    )


async def _commit(
    transaction: Transaction,
    before: Snapshot,
    snapshot: Snapshot,
    summary: Update,
    reporter: Reporter,
    log: StepLog,
    plan: Plan | None,
) -> UpdateReport:
    before, snapshot = reporter.marks.snapshot(before), reporter.marks.snapshot(snapshot)
    done = log.completed()
    summary = replace(
        summary,
        succeeded=not reporter.failed,
        seconds=log.seconds,
        counts={str(op): count for op, count in count_steps(done).items()},
        state_edits=sum(step.edits_state and not step.is_hidden for step in done),
        held_back=len(log.held_back),
        changed_outputs=count_changed_outputs(before.outputs, snapshot.outputs),
    )
    along = {step.key: step.also_deletes for step in (plan.steps if plan else ()) if step.also_deletes}
    steps = tuple(
        replace(ended, step=replace(ended.step, also_deletes=along[ended.step.key]))
        if ended.step.key in along and ended.step.op is not Op.DELETE_REPLACED
        else ended
        for ended in log.steps
        if not ended.step.is_hidden
        and (ended.step.is_change or ended.step.edits_state or ended.outcome is Outcome.FAILED)
    )
    try:
        return await transaction.commit(
            snapshot,
            reporter.marks.report(
                UpdateReport(
                    summary,
                    steps,
                    tuple(reporter.diagnostics),
                    snapshot.outputs,
                    before.outputs,
                    revealed=revealed_outputs(snapshot.records),
                    old_revealed=revealed_outputs(before.records),
                )
            ),
        )
    except StoreError as error:
        hint = (
            "What was done so far is in the journal. When the backend works again, run `stackdeck recover`."
        )
        raise StoreError(error.diagnostic.message, hint=hint) from error
