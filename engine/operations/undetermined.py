"""The resources of a chart or manifest that can't be rendered yet. Their absence is no reason to delete them."""

from collections.abc import Set

from engine.model.plan import Op, Step
from engine.model.urn import Urn
from engine.model.values import has_unknown
from engine.operations.context import Context


def keep_undetermined(context: Context, unfinished: Set[Urn]) -> None:
    """`unfinished` are the components that have said that they don't know all that is in them.

    It takes the word only of a provider's own components: one of the user's has unknown outputs all the time.
    """
    records = context.ledger.records
    declared = {records[slot].urn: records[slot] for slot in context.declared if slot in records}
    unknown = {urn for urn, record in declared.items() if urn.is_provider and has_unknown(record.inputs)}
    if not unfinished and not unknown:
        return
    for slot, record in records.items():
        parent = declared.get(record.parent) if record.parent else None
        if slot in context.declared or record.doomed or record.pending_replacement:
            continue
        if parent is None or parent.custom or parent.urn.package != record.urn.package:
            continue
        if parent.urn in unfinished or (record.provider and record.provider.urn in unknown):
            context.settle(slot)
            context.reporter.ended(
                Step(Op.SAME, record.urn, record, record, uncertain=context.executor.preview)
            )
