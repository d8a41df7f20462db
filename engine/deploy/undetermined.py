"""Resources that a preview can't see because a value is not known yet. Their absence is no reason to delete them."""

from collections.abc import Set

from engine.deploy.context import Context
from engine.deploy.declaration import DECLARED_IN_APPLY
from engine.model.plan import Kind, Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import has_unknown


def keep_undetermined(context: Context, unfinished: Set[Urn], *, may_have_skipped: bool = True) -> None:
    """Keep what is in a chart or manifest that can't be rendered yet, or in an `apply` that couldn't run.

    `unfinished` are the components whose members are not all known yet. `may_have_skipped` is
    False if the program has run every callback that could declare a resource.
    """
    for index in _in_unrendered_components(context, unfinished):
        _keep(context, index)
    is_preview = context.executor.preview and context.request.kind is Kind.UPDATE
    if is_preview and may_have_skipped and context.log.changing:
        for index in _in_skipped_callbacks(context):
            _keep(context, index)


def _keep(context: Context, index: int) -> None:
    record = context.objects.mark_current(index)
    is_uncertain = context.executor.preview and not record.urn.is_default_provider
    context.log.ended(Step(Op.SAME, record.urn, record, record, uncertain=is_uncertain))


def _absent(context: Context) -> dict[int, Record]:
    return {
        index: record
        for index, record in context.working_state.records.items()
        if index not in context.objects.declared
        and not record.pending_delete
        and not record.pending_replacement
    }


def _declared(context: Context) -> dict[Urn, Record]:
    records = context.working_state.records
    return {records[index].urn: records[index] for index in context.objects.declared if index in records}


def _in_unrendered_components(context: Context, unfinished: Set[Urn]) -> list[int]:
    """Find members of unrendered components. Only a provider's count: a user's component often has unknown outputs."""
    declared = _declared(context)
    unknown = {urn for urn, record in declared.items() if urn.is_provider and has_unknown(record.inputs)}
    if not unfinished and not unknown:
        return []
    found = []
    for index, record in _absent(context).items():
        parent = declared.get(record.parent) if record.parent else None
        if parent is None or parent.custom or parent.urn.package != record.urn.package:
            continue
        if parent.urn in unfinished or (record.provider and record.provider.urn in unknown):
            found.append(index)
    return found


def _in_skipped_callbacks(context: Context) -> list[int]:
    """Find what the last update declared in an `apply`, with its children and the default providers that they use.

    A resource whose parent or provider is deleted can't be declared unchanged, so it is deleted either way.
    """
    absent = {index: record for index, record in _absent(context).items() if context.scope.covers(record.urn)}
    if not any(DECLARED_IN_APPLY in record.extra for record in absent.values()):
        return []
    declared = _declared(context)
    providers = {record.ref for record in declared.values() if record.urn.is_provider}
    defaults = {
        record.ref: index for index, record in _absent(context).items() if record.urn.is_default_provider
    }
    kept: set[Urn] = set()
    found = []
    # The state has each record after its parent and its provider.
    for index, record in absent.items():
        is_in_apply = DECLARED_IN_APPLY in record.extra and (not record.parent or record.parent in declared)
        if not is_in_apply and record.parent not in kept:
            continue
        if record.provider in defaults:
            found.append(defaults.pop(record.provider))
            providers.add(record.provider)
        if record.provider is None or record.provider in providers:
            found.append(index)
            kept.add(record.urn)
            providers.add(record.ref)
    return found
