from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.plan import Op, Step, Target
from engine.model.record import ProviderRef, Record
from engine.model.urn import Urn
from engine.planning import replacement
from engine.planning.diff import Diff
from engine.planning.replacement import Causes

GOAL = Goal("cloud:index:Thing", "db")
OWNER = Urn.of("dev", "shop", GOAL.type, "space")
EAST, WEST = (
    ProviderRef(Urn.of("dev", "shop", "pulumi:providers:cloud", id_), id_) for id_ in ("east", "west")
)
OLD = Record(Urn.of("dev", "shop", GOAL.type, "db"), True, "db", provider=EAST, deleted_with=OWNER)
MOVED = replace(OLD, provider=WEST)
WITH_OWNER = ('it goes with Thing "space", which is replaced',)


@pytest.mark.parametrize(
    ("replaced", "is_leftover", "causes"),
    [
        ({}, False, Causes()),
        ({OWNER: False}, False, Causes(forced=WITH_OWNER)),
        ({OWNER: True}, False, Causes(possible=WITH_OWNER)),
        ({}, True, Causes(forced=WITH_OWNER)),
    ],
)
def test_a_resource_is_replaced_as_certainly_as_its_owner(replaced, is_leftover, causes):
    found = replacement.outside_causes(OLD, OLD, replaced, is_named=False, owner_is_leftover=is_leftover)
    assert found == causes


def test_a_move_to_another_target_must_be_requested():
    reason = replacement.move_reason(OLD, MOVED, Target("1", "", "east"), Target("2", "", "west"))
    with pytest.raises(StackdeckError, match="it moves from east to west, which the stack is not pinned to"):
        replacement.decide_move(GOAL, OLD, MOVED, reason, is_requested=False)
    step = replacement.decide_move(GOAL, OLD, MOVED, reason, is_requested=True)
    assert (step.op, step.reasons, step.delete_first) == (Op.REPLACE, (reason,), False)


def test_a_possible_move_alone_does_not_delete_first():
    step = replacement.decide_with_unknown_provider(GOAL, OLD, MOVED, Diff(delete_first=True), Causes())
    assert (step.op, step.uncertain, step.delete_first) == (Op.REPLACE, True, False)


@pytest.mark.parametrize(
    ("diff", "uncertain"), [(None, False), (Diff(), True), (Diff(replaces=("zone",)), False)]
)
def test_a_resource_that_was_deleted_ahead_is_replaced(diff, uncertain):
    step = replacement.decide_after_deletion(GOAL, OLD, OLD, "it needs another", diff)
    assert (step.op, step.delete_first, step.uncertain) == (Op.REPLACE, True, uncertain)


def test_reusing_a_name_deletes_first_unless_the_object_is_retained():
    step = Step(Op.REPLACE, OLD.urn, OLD, OLD)
    assert replacement.reusing_name(GOAL, step, OLD).delete_first
    with pytest.raises(StackdeckError, match="retained on delete"):
        replacement.reusing_name(GOAL, step, replace(OLD, retain_on_delete=True))
