"""Rewrites URNs as they are read from a renamed stack's history and journal, which still have its old name."""

from dataclasses import replace

from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.graph import with_references_changed


def urn_in(stack: str, urn: Urn) -> Urn:
    if urn.stack == stack:
        return urn
    if urn.is_root:
        return Urn.root(stack, urn.project)
    return Urn.of(stack, urn.project, urn.qualified_type, urn.name)


def record_in(stack: str, record: Record) -> Record:
    if record.urn.stack == stack:
        return record
    return replace(
        with_references_changed(record, lambda urn: urn_in(stack, urn)), urn=urn_in(stack, record.urn)
    )
