import pytest

from engine.model.plan import Kind, Request
from engine.model.values import ASSET_SIGNATURE, SIGNATURE, Secret
from engine.programs.assets import Hasher
from tests.support.cloud import Fault
from tests.support.cloud_bench import changes, messages, urn
from tests.support.cloud_program import Raise, component, export, out, provider, thing, ticket


def to(version, **request):
    return {"kind": Kind.ROLLBACK, "version": version, **request}


async def test_a_rollback_plans_from_stored_inputs_and_says_that_the_program_still_differs(bench):
    await bench.up(thing("web", image="v1", password=Secret("one")), thing("cron"), export(image="v1"))
    await bench.up(
        thing("web", image="v2", password=Secret("two")), thing("cache", size=1), export(image="v2")
    )
    runs = bench.runner.runs

    plan = await bench.up(**to(1))

    assert changes(plan) == {"web": "update", "cron": "create", "cache": "delete"}
    assert "the program is not rolled back" in messages(plan)
    assert (bench.runner.runs, bench.state.outputs) == (runs, {"image": "v1"})
    assert bench.record("web").inputs["password"] == Secret("one")
    assert bench.stack.history()[0].kind == "rollback"
    assert await bench.settle() == {"web": "update", "cron": "delete", "cache": "create"}


async def test_a_failed_rollout_can_be_rolled_back(bench, cloud):
    await bench.up(thing("web", image="good"))
    bench.declare(thing("web", image="broken"))
    cloud.fail("update web", Fault.UNREADY)
    await bench.apply()

    await bench.up(**to(1))

    assert (bench.object("web").inputs["image"], bench.record("web").init_errors) == ("good", ())


async def test_a_rollback_to_the_present_changes_nothing(bench, cloud):
    cloud.plant("shared")
    await bench.up(
        component("site", size=1),
        provider("p", region="west", parent="site"),
        thing("db", provider="p", parent="site", protect=True),
        ticket("pass", link=out("db", "uid"), version="1.2.3"),
        thing("got", read_id="shared"),
        export(id=out("pass", "id")),
    )

    assert not (await bench.preview(**to(1))).has_work


async def test_a_destroyed_stack_can_be_brought_back_with_its_exports_up_to_date(bench):
    await bench.up(
        provider("p", region="west"),
        thing("db", provider="p", additional_secret_outputs=("uid",)),
        thing("web", link=out("db", "name")),
        export(web=out("web", "uid"), db=out("db", "uid")),
    )
    await bench.destroy()

    await bench.up(**to(1))

    assert bench.state.outputs == {"web": bench.object("web").uid, "db": Secret(bench.object("db").uid)}
    await bench.require_settled()


async def test_the_id_of_a_resource_since_replaced_is_refused_by_name_and_can_be_left_out(bench):
    def program(zone):
        return ticket("db", zone=zone), thing("web", link=out("db", "id")), thing("cron", size=zone)

    await bench.up(*program("a"))
    await bench.up(*program("b"))

    assert 'Thing "web" (__main__.py:2): it can\'t be rolled back: it holds the id of Ticket "db"' in (
        await bench.refusal(**to(1))
    )
    assert changes(await bench.up(**to(1, excludes=("**::web", "**::db")))) == {"cron": "update"}


@pytest.mark.parametrize(
    ("now", "words"), [("two", "the files behind code have changed"), (None, "can't read")]
)
async def test_files_that_have_changed_since_are_refused_by_name(bench, now, words):
    file = bench.folder / "code.txt"
    file.write_text("one")
    await bench.up(
        thing("fn", code=Hasher(bench.folder).hashed({SIGNATURE: ASSET_SIGNATURE, "path": "code.txt"}))
    )
    await bench.up(thing("fn", code="inline"))
    assert changes(await bench.preview(**to(1))) == {"fn": "update"}

    file.write_text(now) if now else file.unlink()

    assert words in await bench.refusal(**to(1))


async def test_a_version_that_doesnt_exist_is_refused(bench):
    assert "the stack has no update 7" in await bench.refusal(**to(7))


async def test_protection_holds(bench):
    await bench.up(thing("web"))
    await bench.up(thing("web"), thing("db", protect=True))

    assert "protected" in await bench.refusal(**to(1))


async def test_an_update_that_ended_in_the_middle_of_a_replacement_is_refused(bench, cloud):
    await bench.up(thing("db", name="db", zone="a"), thing("child", parent="db"))
    bench.declare(thing("db", name="db", zone="b"), thing("child", parent="db"))
    cloud.fail("create db")
    await bench.apply()
    await bench.settle()

    assert 'it ended while Thing "db" was being replaced' in await bench.refusal(**to(2))


async def test_a_child_whose_parent_had_vanished_is_still_the_same_resource(bench, cloud):
    await bench.up(thing("db"), thing("child", parent="db"))
    cloud.vanish(bench.object("db"))
    await bench.up(kind=Kind.REFRESH)

    assert changes(await bench.preview(**to(2))) == {}


async def test_the_id_of_what_was_a_leftover_even_then_is_refused(bench):
    await bench.up(thing("db"), thing("web", link=out("db", "uid")))
    await bench.up(targets=(urn("db"),), replaces=(urn("db"),))

    assert 'it holds the uid of Thing "db"' in await bench.refusal(**to(2))


async def test_an_id_that_came_through_a_read_is_refused_in_the_preview(bench):
    others = thing("view", read_id=out("db", "id")), thing("web", link=out("view", "uid"))
    await bench.up(thing("db", zone="a"), *others)
    await bench.up(thing("db", zone="b"), *others)

    assert 'it holds the uid of Thing "db"' in await bench.refusal(**to(1))


async def test_a_read_of_what_was_a_leftover_even_then_is_refused_in_the_preview(bench):
    await bench.up(thing("db"), thing("view", read_id=out("db", "id")))
    bench.declare(thing("db", zone="b"), Raise())
    await bench.apply(Request())
    await bench.destroy()

    assert 'it holds the id of Thing "db"' in await bench.refusal(**to(2))
