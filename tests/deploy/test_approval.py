import asyncio
import itertools

import pytest

from engine.model.errors import LockedError, StalePlanError
from engine.model.goal import Goal
from engine.model.plan import Kind
from engine.model.values import Secret
from tests.support.cloud import THING, CloudProvider
from tests.support.cloud_bench import changes, messages, urn
from tests.support.cloud_program import component, out, thing


def by_run(*values):
    """An input that takes the next value on each run."""
    return iter(values).__next__


async def test_a_plan_keeps_its_id_until_anything_that_it_was_made_from_changes(bench, cloud):
    bench.declare(thing("web", password=Secret("one")), thing("db"))
    ids = [(await bench.preview()).id]
    cloud.delay = itertools.cycle([9, 0, 0]).__next__
    assert (await bench.preview()).id == ids[0]

    bench.runner.script = (thing("web", password=Secret("two")), thing("db"))
    ids.append((await bench.preview()).id)
    for change in STALE.values():
        await change(bench)
        ids.append((await bench.preview()).id)

    assert len(set(ids)) == len(ids)


async def edit(bench):
    bench.declare(*bench.runner.script)


async def edit_the_project(bench):
    file = bench.stack.project.file
    file.write_text(file.read_text() + "main: ./\n")


async def configure(bench):
    bench.stack.set_config("colour", "red")


async def update(bench):
    await bench.up(kind=Kind.REFRESH)


async def switch_context(bench):
    bench.cloud.region = "west"


STALE = {
    "__main__.py has changed": edit,
    "Pulumi.yaml has changed": edit_the_project,
    "config has changed": configure,
    "state has changed": update,
    "was made for east, and this is another cluster or account: west": switch_context,
}


@pytest.mark.parametrize("words", STALE)
async def test_a_stale_plan_is_refused_before_the_first_write(bench, cloud, words):
    bench.declare(thing("web"))
    plan = await bench.preview()
    await STALE[words](bench)
    files, runs = dict(bench.store.files), bench.runner.runs

    with pytest.raises(StalePlanError, match=words):
        await bench.apply(plan)

    assert (bench.store.files, bench.runner.runs, cloud.objects) == (files, runs, {})
    assert await bench.settle() == {"web": "create"}


async def test_a_destroy_planned_for_one_cluster_is_refused_on_another(bench, cloud):
    await bench.up(thing("web"))
    plan = await bench.preview(kind=Kind.DESTROY)
    cloud.region = "west"

    with pytest.raises(StalePlanError, match="another cluster"):
        await bench.apply(plan)


async def test_a_plan_can_be_applied_only_once(bench):
    plan = await bench.up(thing("web"))

    with pytest.raises(StalePlanError):
        await bench.apply(plan)

    await bench.destroy()


async def test_a_second_update_is_refused_while_one_runs_and_a_preview_is_not(bench, cloud):
    bench.declare(thing("web"))
    plan, gate = await bench.preview(), cloud.hold("create web")
    first = asyncio.ensure_future(bench.apply(plan))
    await gate.reached.wait()

    with pytest.raises(LockedError):
        await bench.stack.apply(plan)
    assert "another update is running" in messages(await bench.preview())
    gate.opened.set()

    assert (await first).update.succeeded


@pytest.mark.parametrize(
    ("values", "calls"),
    [(({"zone": "a", "size": 1}), []), ({"zone": "a", "size": 2}, ["update web"])],
)
async def test_a_step_may_shrink(bench, cloud, values, calls):
    await bench.up(thing("web", zone="a", size=1))
    cloud.change(bench.object("web"), zone="drifted")
    bench.declare(thing("web", **values))
    plan = await bench.preview(refresh=True)
    cloud.change(bench.object("web"), zone="a")

    report = await bench.apply(plan)

    assert (changes(plan), report.update.succeeded, cloud.calls) == ({"web": "replace"}, True, calls)


@pytest.mark.parametrize(
    ("size", "drift", "words"),
    [
        (1, {"size": 9}, "the plan was no change, but now it would update"),
        (2, {"zone": "b"}, "the plan was to update it, but now it would replace (zone)"),
    ],
)
async def test_a_step_may_not_grow(bench, cloud, size, drift, words, monkeypatch):
    # A built-in provider's change is refused earlier, right after the refresh.
    monkeypatch.setattr(CloudProvider, "is_external", True)
    await bench.up(thing("web", size=1))
    bench.declare(thing("web", size=size))
    plan = await bench.preview(refresh=True)
    cloud.change(bench.object("web"), **drift)

    assert words in messages(await bench.apply(plan))
    assert cloud.calls == []


@pytest.mark.parametrize("existing", [[], [thing("web", spec={"stamp": 1})], [thing("web")]])
async def test_an_input_that_differs_from_run_to_run_stops_the_update_and_is_named(bench, cloud, existing):
    await bench.up(thing("old", size=1), *existing)
    bench.declare(thing("web", spec={"stamp": by_run(1, 2)}), thing("later", after="web"))

    report = await bench.apply()

    assert "spec.stamp is not what the preview saw" in messages(report)
    assert cloud.calls == []


async def test_a_secret_that_differs_is_named_and_not_shown(bench):
    bench.declare(thing("web", password=by_run(Secret("first-one"), Secret("second-one"))))

    text = messages(await bench.apply())

    assert "password is not what the preview saw" in text
    assert "-one" not in text


async def test_a_known_value_beside_an_unknown_one_is_still_held_to(bench, cloud):
    bench.declare(thing("db"), thing("web", env=[out("db", "uid"), by_run("a", "b")]))

    assert "env[1] is not what the preview saw" in messages(await bench.apply())
    assert cloud.calls == ["create db"]


async def test_a_components_inputs_may_differ_since_they_reach_no_provider(bench):
    await bench.up(component("site", stamp=1))
    bench.declare(component("site", stamp=by_run(1, 2)), thing("web", parent="site"))

    assert (await bench.apply()).update.succeeded


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([thing("a"), thing("b"), thing("extra")], "the plan doesn't have this create"),
        ([thing("b")], "the plan was no change, but now it would delete"),
        ([thing("a", retain_on_delete=True), thing("b")], "its options are not what the preview saw"),
    ],
)
async def test_a_program_that_declares_something_else_is_stopped(bench, cloud, later, words):
    await bench.up(thing("a"), thing("b"), thing("going"))
    bench.declare(thing("a"), thing("b"))
    plan = await bench.preview()
    bench.runner.script = later

    assert words in messages(await bench.apply(plan))
    assert cloud.calls == []


async def test_a_replacement_may_not_come_to_delete_first(bench, cloud):
    await bench.up(thing("db", zone="a"))
    bench.declare(thing("db", zone="b"))
    plan = await bench.preview()
    bench.runner.script = [thing("db", zone="b", delete_before_replace=True)]

    assert "now the old one must go first" in messages(await bench.apply(plan))
    assert cloud.calls == []


async def test_a_delete_that_was_to_leave_the_object_may_not_come_to_delete_it(bench, cloud):
    await bench.up(thing("db", name="db"))
    bench.declare(thing("reader", read_id="db"))
    plan = await bench.preview()
    bench.runner.script = []

    assert "the plan was to leave the object" in messages(await bench.apply(plan))
    assert cloud.calls == []


UNSEEN = thing("db"), thing("inner", inside=out("db", "uid"))


@pytest.mark.parametrize("answer", [True, False])
async def test_what_the_preview_couldnt_see_is_a_new_question(bench, cloud, answer):
    bench.declare(*UNSEEN)
    plan, asked = await bench.preview(), []

    async def ask(step):
        asked.append((step.op, step.urn, list(cloud.calls)))
        return answer

    report = await bench.apply(plan, ask=ask)

    assert changes(plan) == {"db": "create"}
    assert asked == [("create", urn("inner"), ["create db"])]
    assert (report.update.succeeded, "inner" in bench.names()) == (answer, answer)


async def test_with_nobody_to_ask_it_is_refused_and_the_next_plan_has_it(bench):
    bench.declare(*UNSEEN)

    assert "its create was not approved" in messages(await bench.apply())
    assert await bench.settle() == {"inner": "create"}


async def test_a_stop_withdraws_the_question(bench):
    bench.declare(*UNSEEN)
    stop = asyncio.Event()

    async def ask(step):
        stop.set()
        await asyncio.Event().wait()

    report = await asyncio.wait_for(bench.apply(stop=stop, ask=ask), 20)

    assert (report.update.succeeded, bench.names()) == (False, ["db"])


async def test_an_existing_resource_that_the_preview_lost_sight_of_is_not_deleted(bench, cloud):
    def program(size):
        return thing("db", size=size), thing("inner", inside=out("db", "revision"), version="2.0.0")

    async def agree(step):
        return True

    bench.declare(*program(1))
    await bench.apply(ask=agree)
    bench.declare(*program(2))
    bench.stack.set_config("cloud:token", "new")

    report = await bench.apply()

    assert (report.update.succeeded, cloud.calls) == (True, ["update db"])


async def test_an_apply_that_the_preview_could_have_run_gets_no_second_chance(bench):
    async def program(engine, root):
        if bench.runner.runs > 1:
            await engine.register(Goal(THING, "sneaky", parent=root, deferred=True))

    bench.declare(program)

    assert "the plan doesn't have this create" in messages(await bench.apply(ask=pytest.fail))
