"""A create or an update with its hooks, and the retries that its error hooks ask for."""

from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.executor import Write, Written
from engine.model.errors import StackdeckError


async def write_with_hooks(context: Context, write: Write) -> Written:
    if not write.record.hooks:
        return await context.executor.write(write)
    old = write.step.old if write.in_place else None
    await context.hooks.before(write.step, old, write.record)
    failures: list[StackdeckError] = []
    while True:
        try:
            written = await context.executor.write(write)
        except StackdeckError as error:
            failures.append(error)
            if not await context.hooks.should_retry(old, write.record, failures):
                raise
            write = _next_try(context, write)
        else:
            await context.hooks.after(old, context.working_state[written.index])
            return written


def _next_try(context: Context, write: Write) -> Write:
    """Account for an object that a failed create has left.

    A plugin creates it again, as under Pulumi, and the first one is deleted at the end unless it has the same id.
    Any other provider would refuse a name that is taken, so it finishes the object with an update.
    """
    if write.in_place:
        return write
    for index, record in context.working_state.records.items():
        if record.urn == write.record.urn and index not in context.old and not record.pending_delete:
            if write.provider.is_plugin:
                return replace(write, old_index=index)
            return replace(write, record=replace(write.record, id=record.id), old_index=index, in_place=True)
    return write
