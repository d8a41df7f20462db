"""Checks that run after a preview's program has ended: renames, name collisions and missing dependencies."""

from collections import Counter, defaultdict
from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.object_index import already_held
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Op, Rename, Step
from engine.model.values import narrow_secrets
from engine.planning.diff import changed_paths

# Each comparison calls a provider, so above this many the search for renames is skipped.
_MAX_COMPARISONS = 10_000


def report_collisions(context: Context) -> list[Rename]:
    """Report each create of an object that the state holds. If the holder is being deleted, suggest a rename."""
    renames = []
    for collision in context.log.collisions:
        new = collision.new
        holder = context.old.get(collision.holder) or context.working_state[collision.holder]
        is_going = collision.holder in context.old and not context.claims.claimant(collision.holder)
        # An import declares nothing else, and a resource that has a record can't take over a second.
        if is_going and not (
            holder.pending_delete or collision.has_record or context.request.kind is Kind.IMPORT
        ):
            renames.append(Rename(holder.urn, new.urn))
            error = StackdeckError(
                f'{holder.urn.label} was renamed to "{new.urn.name}": both are {new.id}',
                hint=f"Accept the rename (--accept-renames), or add the option aliases=[{str(holder.urn)!r}].",
            )
        else:
            error = already_held(new, holder)
        context.reporter.fail(error, new.urn, new.location)
    return renames


async def find_renames(context: Context, steps: list[Step]) -> list[Rename]:
    """Find each pair of a delete and a create with equal inputs, where neither matches any other step."""
    deleted = defaultdict(list)
    for step in steps:
        if (
            step.op is Op.DELETE
            and not step.record.pending_delete
            and not step.is_hidden
            and not step.delete_first
        ):
            deleted[step.urn.type].append(step)
    known = {record.urn for record in context.old.values() if not record.pending_delete}
    created = [step for step in steps if step.op is Op.CREATE and step.urn not in known]
    if sum(len(deleted[step.urn.type]) for step in created) > _MAX_COMPARISONS:
        return []
    pairs = [(old, new) for new in created for old in deleted[new.urn.type]]
    alike = [Rename(old.urn, new.urn) for old, new in pairs if await _alike(context, old, new)]
    olds, news = Counter(each.old for each in alike), Counter(each.new for each in alike)
    return [each for each in alike if olds[each.old] == news[each.new] == 1]


async def _alike(context: Context, deleted: Step, created: Step) -> bool:
    deleted, created = map(context.reporter.marks.step, (deleted, created))
    old, new = deleted.record, created.record
    if new.is_physical:
        if old.pending_replacement or not context.registry.same_target(old, new):
            return False
        provider = context.registry.provider(new.provider)
        new = replace(new, inputs=await provider.check(new.urn, created.declared, old.inputs, context.seed))
    return not changed_paths(narrow_secrets(old.inputs, new.inputs), new.inputs)


def report_missing_dependencies(context: Context, steps: list[Step]) -> None:
    """Warn of dependencies that the plan doesn't create; an operator may yet. A likely typo is an error."""
    if not context.log.missing_dependencies:
        return
    made = (step.record for step in steps if step.is_change and step.new and step.new.is_physical)
    supplied = {
        each for record in made for each in context.registry.provider(record.provider).supplies(record)
    }
    for record, lack in context.log.missing_dependencies:
        if lack.identity in supplied:
            continue
        if similar := next(
            (each for each in supplied if str(each).lower() == str(lack.identity).lower()), None
        ):
            spelling = similar[-1] if isinstance(similar, tuple) else similar
            error = StackdeckError(
                f"it needs {lack.description}, which doesn't exist", hint=f'Did you mean "{spelling}"?'
            )
            context.reporter.fail(error, record.urn, record.location)
        else:
            message = f"it needs {lack.description}, which doesn't exist and which this plan doesn't create"
            context.reporter.warn(message, record.urn, record.location)
