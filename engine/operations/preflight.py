"""What an update checks before its first write: that everything its plan was made from still holds."""

import asyncio
from dataclasses import replace

from engine.deploy.dependents import DependentSearch
from engine.deploy.executor import Previewer
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession
from engine.model.errors import StalePlanError
from engine.model.events import ignore
from engine.model.plan import Basis, Kind, Op, Plan
from engine.model.references import STACK_REFERENCE
from engine.model.values import has_unknown, reveal
from engine.operations.preview import preview
from engine.planning.approval import PLAN_AGAIN, first_excess, require_same_basis
from engine.state.working_state import WorkingState
from engine.support.sources import current_digests


async def require_plan_holds(session: StackSession, inputs: OperationInputs, plan: Plan) -> None:
    """Raise `StalePlanError` unless the plan still holds. Call it under the lock."""
    require_same_basis(plan.basis, await _basis_now(session, inputs, plan))
    await _require_same_references(session, plan)
    registry = ProviderRegistry(
        session.providers, Previewer(WorkingState(inputs.snapshot.records)), inputs.pins
    )
    for step in plan.steps:
        # The stored settings may hold credentials that have expired.
        if step.urn.is_provider and step.new and not has_unknown(step.new.inputs):
            registry.note(step.new)
    dependents = DependentSearch(registry, Reporter(inputs.redactor, ignore))
    if plan.request.kind is not Kind.REFRESH:
        dependents.require_planned(await dependents.find(plan.steps), plan, "Nothing was changed.")
    if plan.is_saved:
        await _require_same_steps(session, plan)


async def _basis_now(session: StackSession, inputs: OperationInputs, plan: Plan) -> Basis:
    sources = await asyncio.to_thread(current_digests, plan.basis.sources, inputs.project.root)
    now = Basis(inputs.stored.digest, inputs.settings.digest, sources, {}, session.providers.environment())
    # The checks that need no network come first, so that a cluster that is down doesn't hide them.
    require_same_basis(plan.basis, now)
    records = [
        *inputs.snapshot.records,
        *(step.new for step in plan.steps if step.new and step.urn.is_provider),
    ]
    providers = {
        record.urn: record
        for record in records
        if record.urn in plan.basis.targets and not record.pending_delete
    }
    found = {
        urn: await session.providers.get(urn.package, record.inputs).target()
        for urn, record in providers.items()
    }
    return replace(now, targets={urn: target for urn, target in found.items() if target})


async def _require_same_references(session: StackSession, plan: Plan) -> None:
    for step in plan.steps:
        if step.op is Op.READ and step.urn.type == STACK_REFERENCE and "outputs" in step.record.outputs:
            found = await session.providers.get(step.urn.package, {}).read(step.record)
            if found is None or reveal(found.outputs["outputs"]) != reveal(step.record.outputs["outputs"]):
                raise StalePlanError(
                    f"the outputs of the stack {step.record.id} have changed since the plan was made",
                    hint=PLAN_AGAIN,
                )


async def _require_same_steps(session: StackSession, plan: Plan) -> None:
    """Compare a saved plan with a new preview, since the program may see other variables in this process."""
    now = await preview(session, plan.request, ignore)
    session.providers.forget()
    for error in now.errors:
        raise StalePlanError(
            error.message, hint=f"{error.hint}\n{PLAN_AGAIN}".strip(), urn=error.urn, location=error.location
        )
    if excess := first_excess(plan, now):
        raise excess
