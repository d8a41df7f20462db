"""Pure functions of a plan or a snapshot that a front end needs. Importing this loads no provider."""

from engine.planning import consent, snapshot_edits, stack_order
from engine.planning.data_loss import losses_in
from engine.planning.parts import part_steps, with_parts
from engine.planning.rename_advice import describe_renames
from engine.review.build import narrowed, review_plan, review_report, review_steps
from engine.review.changes import PropertyChange, property_changes, step_changes
from engine.review.hunks import hunks, spread_out
from engine.review.workloads import rolls, stale_workloads

__all__ = [
    "PropertyChange",
    "consent",
    "describe_renames",
    "hunks",
    "losses_in",
    "narrowed",
    "part_steps",
    "property_changes",
    "review_plan",
    "review_report",
    "review_steps",
    "rolls",
    "snapshot_edits",
    "spread_out",
    "stack_order",
    "stale_workloads",
    "step_changes",
    "with_parts",
]
