"""Brings the state in line with the real objects. It changes nothing but the state."""

import asyncio
from dataclasses import replace

from engine.model.goal import Outcome
from engine.model.plan import Op, Step
from engine.operations.executor import Executor, Skipped, with_outputs
from engine.operations.registry import Registry
from engine.operations.reporter import Reporter
from engine.operations.testimony import Testimony
from engine.planning.diff import changed_paths
from engine.planning.scope import Scope
from engine.state.ledger import Entry


async def refresh(
    executor: Executor, registry: Registry, scope: Scope, reporter: Reporter, *, shown: bool
) -> bool:
    """Whether all could be read. Unless `shown`, this only prepares a plan, and its findings are no steps."""

    async def read(slot: int) -> bool:
        old = executor.ledger[slot]
        step = Step(Op.SAME, old.urn, old, old)
        try:
            if old.is_physical and not old.pending_replacement and scope.covers(old.urn):
                provider = await registry.verified(old.provider)
                with Testimony(reporter, is_preview=executor.preview).about(old.urn, old.location):
                    found = await provider.read(replace(old, inputs={}) if old.external else old)
                if found is None:
                    step = Step(
                        Op.DELETE, old.urn, old, notes=("it no longer exists, and only leaves the state",)
                    )
                else:
                    new = with_outputs(
                        old if old.external else replace(old, inputs=found.inputs), found.id, found.outputs
                    )
                    changed = () if old.doomed else changed_paths(old.inputs, new.inputs)
                    step = Step(Op.UPDATE if changed else Op.SAME, old.urn, old, new, changed=changed)
                    reporter.redactor.learn([new.inputs, new.outputs])
            if shown:
                await executor.authorise(step)
            if step.new:
                executor.keep(step.new, slot)
            else:
                executor.record(Entry(drop=(slot,)))
            if shown and (step.is_change or not old.doomed):
                reporter.ended(step)
        except Skipped as reason:
            reporter.ended(step, Outcome.SKIPPED, str(reason))
        except Exception as error:
            reporter.ended(step, Outcome.FAILED, reporter.fail(error, old.urn, old.location))
            return False
        return True

    return all(await asyncio.gather(*map(read, executor.ledger.records)))
