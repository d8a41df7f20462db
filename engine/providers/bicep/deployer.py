"""Predicts, deploys and deletes one deployment stack.

Azure decides by itself what a write deletes. So a write is allowed to delete only if the plan showed deletes and
every managed resource is accounted for, by what-if just before it or by the templates. Any other write detaches.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.parts import Part, parts_of
from engine.model.plan import RESOLVED
from engine.model.record import Record
from engine.model.values import Props
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import Progress
from engine.providers.bicep import stack as stacks
from engine.providers.bicep.declarations import kept_types
from engine.providers.bicep.failures import failure_of
from engine.providers.bicep.resources import by_id, id_of, labels, part_of
from engine.providers.bicep.stack import StackAddress
from engine.providers.bicep.template import Template
from engine.providers.bicep.what_if import Forecast, forecast, without_deletes
from engine.support.tasks import uninterrupted

if TYPE_CHECKING:
    from engine.providers.bicep.arm import Arm

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 5


class Deployer:
    def __init__(self, arm: "Arm", record: Record) -> None:
        self._arm, self._record, self._at = arm, record, StackAddress.of(record)

    async def find(self, owner: Record | None) -> Props | None:
        """Return the stack, if there is one. Raise unless it is `owner`'s."""
        live = await self._arm.get(self._at)
        if live and not (owner and stacks.is_ours(live, owner)):
            raise StackdeckError(
                f'there is already a deployment stack "{self._at.name}", which this resource didn\'t create',
                hint="Give this one another name, or delete that one in Azure with its resources detached.",
            )
        return live

    async def predict(self, template: Template, old: Record | None, live: Props | None) -> Forecast:
        new = self._record
        result = await self._arm.what_if(self._at, template.document, stacks.parameters_for(new))
        values = [each.inputs["parameters"] for each in (new, old) if each]
        found = forecast(result, template, stacks.ids_in(live), parts_of(old), values)
        if found.undecided and old and live and stacks.is_as_recorded(live, old):
            deployed = Template(await self._arm.deployed_template(self._at))
            kept = kept_types(deployed, stacks.parameters_for(old), template, stacks.parameters_for(new))
            found = forecast(result, template, stacks.ids_in(live), parts_of(old), values, kept)
        return without_deletes(found) if new.retain_on_delete else found

    async def require_deletable(
        self, parts: Sequence[Part], old: Record | None, staying: Sequence[Part] = ()
    ) -> None:
        if not parts:
            return
        if old and (old.protect or self._record.protect):
            raise StackdeckError(
                f"it is protected, and this would delete {labels(parts)}",
                hint="Remove protect in an update of its own first.",
            )
        # Azure deletes a resource's children and extensions with it.
        deleted_prefixes = tuple(f"{key}/" for key in by_id(parts))
        if inside := [each for each in staying if id_of(each).lower().startswith(deleted_prefixes)]:
            raise StackdeckError(
                f"it would delete what holds {labels(inside)}, which the template still has",
                hint="To stop managing a resource and keep it, set retain_on_delete for this update.",
            )
        for other in await self._arm.others(self._at):
            if shared := [
                part_of(id_) for id_ in stacks.ids_in(other) if f"{id_.lower()}/".startswith(deleted_prefixes)
            ]:
                raise StackdeckError(
                    f'it would delete {labels(shared)}, which the deployment stack "{other["name"]}" manages too',
                    hint="Set retain_on_delete, or delete one of the stacks in Azure with its resources detached.",
                )

    async def deploy(self, template: Template, old: Record | None, progress: Progress) -> Props:
        new, context = self._record, call_context()
        async with _limited(new.timeouts.update if old else new.timeouts.create):
            live = await self._settled(await self.find(old), progress)
            progress.status("asking what-if")
            found = await self.predict(template, old, live)
            await self.require_deletable(found.deleted, old, found.after)
            context.approve_part_deletes(found.deleted)
            # The engine would take a part that is missing here for a delete.
            await context.approve_parts([*found.after, *found.detached])
            if stacks.deployment_of(await self.find(old)) != stacks.deployment_of(live):
                raise StackdeckError(
                    "someone else has just changed its deployment stack", hint="Preview again."
                )

            mark = stacks.mark_of(old or new)
            outputs = (old.outputs if old else stacks.NO_OUTPUTS) | {RESOLVED: {"mark": mark}}
            request = stacks.request_for(new, template, mark, live, deletes=bool(found.deleted))
            described = [*by_id([*found.before, *found.detached, *found.after]).values()]
            try:
                await self._arm.start_deploying(self._at, request)
                await progress.written(new.id, outputs | stacks.stored_parts(described))
                done = await self._settled(await self._arm.get(self._at), progress)
            except asyncio.CancelledError:
                await uninterrupted(self._cancel(stacks.deployment_of(live), old or new))
                raise
        if done is None:
            raise StackdeckError("its deployment stack was deleted during the deployment")
        outputs |= stacks.stored_parts(stacks.managed_parts(done, described))
        if left := stacks.ids_in(done, "detachedResources"):
            context.warn(f"left in Azure, and no longer managed: {labels(map(part_of, left))}")
        if stacks.state_of(done) != "succeeded":
            await progress.written(new.id, outputs)
            raise StackdeckError(failure_of(done))
        resolved = {"mark": mark, "deployment": stacks.deployment_of(done)}
        return outputs | stacks.template_outputs(done, template) | {RESOLVED: resolved}

    async def delete(self, progress: Progress) -> None:
        old = self._record
        async with _limited(old.timeouts.delete):
            live = await self._arm.get(self._at)
            # A stack of this name that isn't ours means that ours is gone.
            if not live or not stacks.is_ours(live, old) or not (live := await self._settled(live, progress)):
                return
            parts, shown = stacks.managed_parts(live, parts_of(old)), by_id(parts_of(old))
            if more := [part for key, part in by_id(parts).items() if key not in shown]:
                raise StackdeckError(
                    f"it would also delete {labels(more)}, which the plan didn't show",
                    hint="Run `stackdeck refresh`, and try again.",
                )
            await self.require_deletable(parts, None)
            await self._arm.start_deleting(self._at)
            if left := await self._settled(await self._arm.get(self._at), progress):
                raise StackdeckError(failure_of(left))

    async def _settled(self, live: Props | None, progress: Progress) -> Props | None:
        """Wait until Azure has finished its work on the stack."""
        pause = _FIRST_POLL_SECONDS
        while live and stacks.is_busy(live):
            progress.waiting(f"the deployment stack is {stacks.state_of(live)}")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_POLL_SECONDS)
            live = await self._arm.get(self._at)
        return live

    async def _cancel(self, earlier: str, owner: Record) -> None:
        """Ask Azure to start no more resources. It finishes those that it has begun."""
        with suppress(StackdeckError, TimeoutError):
            async with asyncio.timeout(5):
                live = await self.find(owner)
                if live and stacks.is_busy(live) and stacks.deployment_of(live) not in ("", earlier):
                    await self._arm.cancel(stacks.deployment_of(live))


@asynccontextmanager
async def _limited(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds or None):
            yield
    except TimeoutError:
        # The time may have run out while the write was on its way.
        raise OutcomeUnknownError(
            f"it timed out after {seconds:g} s, and Azure may still be working"
        ) from None
