"""Rollbacks and comparisons across moves."""

import pytest

from engine.api.plans import snapshot_edits
from engine.model.goal import Alias
from engine.model.plan import Kind
from engine.operations.state_edits import edit_state
from tests.support.cloud_bench import changes, urn
from tests.support.cloud_program import component, out, provider, thing

FROM_ROOT = (Alias(no_parent=True),)


async def roll_back(bench, version):
    return changes(await bench.up(kind=Kind.ROLLBACK, version=version))


def compared(bench, earlier, later):
    steps = bench.stack.compare(earlier, later)[0]
    return {(each.old and each.old.urn.name, each.urn.name): (str(each.op), each.is_move) for each in steps}


async def test_a_rollback_restores_inputs_and_leaves_resources_where_they_have_moved(bench, cloud):
    def program(size, parent=None):
        return (
            provider("p", region="west", parent=parent),
            thing("db", provider="p", parent=parent),
            thing("web", size=size, link=out("db", "uid"), parent=parent),
        )

    await bench.up(*program(1))
    bench.declare(component("all"), component("site", parent="all"), *program(2, "site"))
    await bench.up(renames=(await bench.preview()).renames)

    assert (await roll_back(bench, 1), cloud.calls) == ({"web": "update"}, ["update web"])
    assert (bench.record("web").parent.name, bench.record("site").parent.name) == ("site", "all")
    assert await bench.settle() == {"web": "update"}


async def test_components_that_a_move_left_empty_are_not_made_again(bench):
    await bench.up(component("all"), component("site", parent="all"), thing("web", size=1, parent="site"))
    bench.declare(thing("web", size=2))
    await bench.up(renames=(await bench.preview()).renames)

    assert await roll_back(bench, 1) == {"web": "update"}


async def test_a_resource_that_was_moved_and_later_replaced_is_followed(bench):
    await bench.up(thing("a", zone="a"))
    await bench.up(thing("b", zone="a", aliases=(urn("a"),)))
    await bench.up(thing("b", zone="b"))
    await bench.up(thing("c", zone="c", aliases=(urn("b"),)))

    assert compared(bench, 1, 4) == {("a", "c"): ("replace", True)}
    assert compared(bench, 4, 1) == {("c", "a"): ("replace", True)}
    assert await roll_back(bench, 1) == {"c": "replace"}


@pytest.mark.parametrize(("zone", "op"), [(None, None), ("b", "replace")])
async def test_a_rename_in_the_state_is_followed(bench, zone, op):
    await bench.up(thing("old", zone="a"))
    await edit_state(bench.session, lambda state: snapshot_edits.renamed(state, urn("old"), "new"))
    if zone:
        await bench.up(thing("new", zone=zone))

    assert (await roll_back(bench, 1)).get("new") == op
    assert bench.names() == ["new"]


async def test_a_resource_that_was_deleted_and_made_elsewhere_is_no_move(bench):
    await bench.up(thing("db"))
    await bench.up(component("site"), thing("db", parent="site"))

    steps = bench.stack.compare(1, 2)[0]

    assert sorted(str(each.op) for each in steps) == ["create", "create", "delete"]


async def test_a_comparison_has_moves_with_their_notes(bench):
    await bench.up(thing("a"), thing("b", size=1))
    await bench.up(
        component("site"),
        thing("a", parent="site", aliases=FROM_ROOT),
        thing("b", size=2, parent="site", aliases=FROM_ROOT),
    )

    assert compared(bench, 1, 2) == {
        (None, "site"): ("create", False),
        ("a", "a"): ("same", True),
        ("b", "b"): ("update", True),
    }
    assert ('moved in the state from Thing "a"',) in [each.notes for each in bench.stack.compare(1, 2)[0]]


async def test_a_parent_that_the_rollback_deletes_does_not_take_its_child_along(bench, cloud):
    await bench.up(thing("web"))
    await bench.up(thing("db"), thing("web", parent="db", aliases=FROM_ROOT))

    assert (await roll_back(bench, 1), cloud.calls) == ({"db": "delete"}, ["delete db"])


async def test_a_move_under_what_once_depended_on_it_makes_no_cycle(bench):
    await bench.up(thing("a"), thing("b", size=1, depends_on=("a",)))
    await bench.up(thing("b", size=2), thing("a", parent="b", aliases=FROM_ROOT))

    assert await roll_back(bench, 1) == {"b": "update"}
