"""`replacement_trigger`, `replace_with`, `hide_diffs`, and `pulumi.Stash`."""

import json

from engine.deploy.stash import STASH
from engine.model.plan import Kind
from engine.model.values import Secret
from engine.review.changes import step_changes
from tests.support.cloud_bench import changes, step_of, urn
from tests.support.cloud_program import component, out, thing
from tui.cli.plan_json import plan_json


async def test_a_trigger_replaces_when_it_changes_but_not_when_it_comes_or_goes(bench):
    await bench.up(thing("db"))
    for trigger, expected in (0, {}), (0, {}), ([1], {"db": "replace"}), (Secret([1]), {}), (None, {}):
        assert changes(await bench.up(thing("db", replacement_trigger=trigger))) == expected
        assert bench.record("db").replacement_trigger == trigger


async def test_a_secret_trigger_is_encrypted(bench):
    await bench.up(thing("db", replacement_trigger=Secret("first password")))
    await bench.up(thing("db", replacement_trigger=Secret("second password")))

    assert not any(b" password" in data for data in bench.store.files.values())


async def test_a_short_secret_does_not_make_a_providers_version_secret(bench):
    bench.stack.set_config("pin", "7", secret=True)

    await bench.up(thing("db", version="7.0.0"))

    assert bench.record("default_7_0_0").inputs["version"] == "7.0.0"


async def test_a_trigger_replaces_a_component_without_its_children(bench):
    await bench.up(component("group", replacement_trigger=1), thing("db", parent="group"))

    plan = await bench.up(component("group", replacement_trigger=2), thing("db", parent="group"))

    assert (changes(plan), bench.cloud.calls) == ({"group": "replace"}, [])
    await bench.require_settled()


async def test_replace_with_follows_a_replacement_but_not_an_update(bench):
    web = thing("web", after="db", replace_with=(urn("db"),))
    await bench.up(thing("db", size=1), web)
    assert json.loads(bench.stack.export_state())["features"] == ["replaceWith"]

    assert changes(await bench.up(thing("db", size=2), web)) == {"db": "update"}
    plan = await bench.up(replaces=(urn("db"),))

    assert changes(plan) == {"db": "replace", "web": "replace"}
    assert step_of(plan, "web").reasons == (f"it is replaced with {urn('db').label}",)


async def test_hide_diffs_hides_the_values_but_not_the_step(bench):
    await bench.up(thing("db", size=1, notes={"a": 1}))

    step = step_of(await bench.up(thing("db", size=2, notes={"a": 2}, hide_diffs=("notes",))), "db")

    assert [each.path for each in step_changes(step)] == [("size",)]
    assert step.notes == ("hide_diffs hides the changes in notes",)
    assert bench.object("db").inputs["notes"] == {"a": 2}


async def test_hide_diffs_hides_nothing_above_its_path(bench):
    await bench.up(thing("db", parts=[]))

    step = step_of(await bench.up(thing("db", parts=[{"root": True}], hide_diffs=("parts[*].env",))), "db")

    assert [each.new for each in step_changes(step)] == [{"root": True}]


async def test_a_stash_keeps_its_first_input(bench):
    for value in "first", "second":
        await bench.up(thing("kept", type=STASH, input=value), thing("db", label=out("kept", "output")))
    await bench.up(kind=Kind.REFRESH)

    assert bench.record("kept").outputs == {"input": "second", "output": "first"}
    assert bench.object("db").inputs["label"] == "first"
    await bench.destroy()
    assert bench.names() == []


async def test_a_failed_preview_lists_the_step_that_failed(bench):
    bench.declare(thing("kept", type=STASH, other=1))

    steps = plan_json(await bench.attempt(), {}, sames=False)["steps"]

    assert [(each["op"], each["urn"]) for each in steps if each.get("failed")] == [
        ("create", urn("kept", STASH))
    ]
