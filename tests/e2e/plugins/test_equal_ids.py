"""Resources with one id: two objects in different scopes, or one object that a create overwrote."""

import json

from tests.e2e.kubernetes.helpers import refusal, step_of
from tests.e2e.plugins.helpers import write
from tests.support.projects import changes


async def test_removing_one_of_two_in_different_scopes_deletes_it(shop, plugin):
    write(shop, 'Box("a", name="x", rack="left")\nBox("b", name="x", rack="right")')
    await shop.up()
    write(shop, 'Box("b", name="x", rack="right")')

    plan = await shop.preview()
    assert (changes(plan), step_of(plan, "a").spares_object) == ({"a": "delete"}, False)
    await shop.stack.apply(plan)

    assert (list(plugin.boxes("left")), list(plugin.boxes("right"))) == ([], ["x"])


async def test_a_replacement_in_another_scope_deletes_the_old_object(shop, plugin):
    write(shop, 'Box("a", name="x", rack="left")')
    await shop.up()
    shop.edit("left", "right")

    await shop.up()

    assert (list(plugin.boxes("left")), list(plugin.boxes("right"))) == ([], ["x"])


async def test_an_object_that_its_successor_overwrote_is_not_deleted(shop, plugin):
    write(shop, 'Box("a", name="x", wood="oak", size=1)')
    await shop.up()

    shop.edit("oak", "ash")
    await shop.up()
    assert plugin.boxes()["x"]["wood"] == "ash"

    write(shop, 'Box("renamed", name="x", wood="ash", size=2)')
    await shop.up()
    assert plugin.boxes()["x"]["size"] == 2


async def test_objects_in_different_scopes_can_be_imported_but_one_object_not_twice(shop, plugin):
    racks = ("left", "middle", "right")
    for rack in racks:
        (plugin.folder / rack).mkdir()
        (plugin.folder / rack / "x").write_text(json.dumps({"name": "x", "rack": rack, "opener": ""}))
    line = 'Box("{}", Options(import_="{rack}/x"), name="x", rack="{rack}")\n'
    program = "".join(line.format(rack, rack=rack) for rack in racks)
    write(shop, program)

    assert changes(await shop.preview()) == dict.fromkeys(racks, "import")

    write(shop, program + line.format("again", rack="left"))
    assert "x already belongs to" in await refusal(shop)
