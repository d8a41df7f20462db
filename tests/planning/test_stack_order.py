"""The order of stacks that read each other."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from engine.model.references import StackName
from engine.planning.stack_order import connected, find_cycle, in_order

NAMES = [StackName(project, "dev") for project in "abcdef"]
A, B, C, D, E, _ = NAMES
graphs = st.dictionaries(st.sampled_from(NAMES), st.sets(st.sampled_from(NAMES), max_size=2))


@given(graphs)
def test_each_stack_comes_after_those_that_it_reads_unless_a_real_cycle_is_named(reads):
    cycle, order = find_cycle(reads), in_order(NAMES, reads)

    if cycle:
        assert cycle[0] == cycle[-1]
        assert all(producer in reads[consumer] for consumer, producer in pairwise(cycle))
    else:
        assert all(order.index(each) < order.index(name) for name in reads for each in reads[name])


def test_stacks_are_not_linked_through_one_that_is_left_out():
    reads = {B: {A}, C: {A, D}, E: {D}}

    assert connected(NAMES, reads, B) == {A, B, C, D, E}
    assert connected([A, B, C, E], reads, B) == {A, B, C}
