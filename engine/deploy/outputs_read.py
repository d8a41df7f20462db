"""Notes on each `StackReference`'s record which outputs the program read through it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.deploy.context import Context
from engine.model.readers import all_names, names_read, with_names_read
from engine.model.references import STACK_REFERENCE
from engine.model.values import leaves, reveal


def keep_outputs_read(context: Context, asked: Mapping[str, Sequence[str]]) -> None:
    """Put the names, given by URN, in the state and in the references' steps. Call it after a clean end."""
    if not asked:
        return
    log, state = context.log, context.working_state
    is_partial = bool(context.request.targets or context.request.excludes)
    # Python exports a whole reference as all of its attributes, its URN among them, and asks it for no name.
    exports = [record.outputs for record in state.records.values() if record.urn.is_root]
    exported = {leaf for leaf in leaves(reveal(exports)) if isinstance(leaf, str)}
    noted = {}
    for at, ended in enumerate(log.steps):
        step = ended.step
        if step.urn not in asked or step.new is None or step.urn.type != STACK_REFERENCE:
            continue
        names: frozenset[str] | None = frozenset(asked[step.urn])
        has_secret_name = any(context.reporter.redactor.mask(name) != name for name in asked[step.urn])
        if has_secret_name or step.urn in exported:
            names = None
        elif is_partial and step.old:
            # A resource that is left out still has what an earlier program read.
            names = all_names([names, names_read(step.old)])
        noted[step.urn] = names
        log.steps[at] = replace(ended, step=replace(step, new=with_names_read(step.new, names)))
    for index in list(context.objects.current):
        if (record := state[index]).urn in noted:
            context.executor.keep(with_names_read(record, noted[record.urn]), index)
