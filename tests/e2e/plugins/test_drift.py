"""Reading the objects of plugins for the live view."""

from engine.model.live import Health
from engine.model.plan import Kind
from tests.e2e.plugins.helpers import write
from tests.support.live_view import read_unwatched

OUTPUTS_ONLY = """
import pathlib
from pulumi.dynamic import CreateResult, DiffResult, ReadResult, Resource, ResourceProvider, UpdateResult

FILE = pathlib.Path("note").absolute()

class Notes(ResourceProvider):
    def create(self, inputs):
        FILE.write_text(inputs["text"])
        return CreateResult("note", inputs)

    def diff(self, id_, old, new):
        return DiffResult(old["text"].strip() != new["text"])

    def update(self, id_, old, new):
        return UpdateResult(self.create(new).outs)

    def read(self, id_, state):
        return ReadResult(id_, state | {"text": FILE.read_text()})

class Note(Resource):
    pass

Note(Notes(), "note", {"text": "hello"})
"""


def drift(found):
    return [(each.field, each.recorded, each.live) for each in found.drift]


async def test_a_read_writes_nothing_skips_ignored_fields_and_masks_secrets(shop, plugin, planted):
    planted.allow(plugin.folder)
    secret, replaced = planted.new(), planted.new()
    shop.stack.set_config("word", secret, secret=True)
    write(
        shop,
        """
        word = pulumi.Config().require("word")
        Box("a", Options(ignore_changes=["size"]), name="a", size=1, content=word, tags={"x": "y"})
        """,
    )
    await shop.up()
    stamp = shop.stack.stamp()
    plugin.change_by_hand("a", size=2, content=replaced, tags={"x": f"has {secret}"})

    found = await read_unwatched(shop)

    assert drift(found["a"]) == [("content", "[secret]", "[secret]"), ("tags.x", "[secret]", "[secret]")]
    assert shop.stack.stamp() == stamp


async def test_a_read_that_fails_says_why_and_keeps_what_was_last_read(shop, plugin):
    write(shop, 'Box("a", name="a", size=1)\nBox("b", name="b")')
    await shop.up()
    plugin.change_by_hand("a", size=2)
    first = await read_unwatched(shop)
    (plugin.folder / "north/a").write_text("not JSON")

    second = await read_unwatched(shop)

    assert (second["a"].health, second["a"].status) == (Health.UNKNOWN, "the read failed")
    assert "Expecting value" in second["a"].explanation
    assert (drift(second["a"]), second["a"].last_read) == ([("size", 1, 2)], first["a"].last_read)
    assert second["b"].last_read > first["b"].last_read


async def test_the_plan_shows_what_was_read_until_an_update_may_have_undone_it(shop, plugin):
    write(shop, 'Box("a", name="a", size=1)')
    await shop.up()
    plugin.change_by_hand("a", size=2)
    before = await shop.preview()
    await read_unwatched(shop)

    plan = await shop.preview()
    assert (before.drift, [each.urn.name for each in plan.drift]) == ((), ["a"])
    assert plan.unread.last_read > before.unread.last_read
    assert (await shop.preview(read_objects=False)).drift == ()

    await shop.up(reverts=(plan.drift[0].urn,))
    assert ((await shop.preview()).drift, plugin.boxes()["a"]["size"]) == ((), 1)


async def test_a_provider_that_reads_only_outputs_has_drift_if_its_diff_says_so(shop):
    shop.write(OUTPUTS_ONLY)
    await shop.up()
    (shop.folder / "note").write_text("hello\n")
    assert drift((await read_unwatched(shop))["note"]) == []

    (shop.folder / "note").write_text("by hand")
    note = (await read_unwatched(shop))["note"]
    assert drift(note) == [("text", "hello", "by hand")]

    await shop.up(kind=Kind.REVERT, targets=(note.key,), reverts=(note.key,))
    assert (shop.folder / "note").read_text() == "hello"
