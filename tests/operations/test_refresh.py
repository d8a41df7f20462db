from engine.model.plan import Kind
from engine.model.values import Secret
from tests.support.cloud_bench import changes, messages, step_of, urn
from tests.support.cloud_program import export, out, thing


async def test_a_refresh_takes_in_drift_without_the_program_and_the_next_update_undoes_it(bench, cloud):
    await bench.up(thing("web", size=1), thing("db"), export(port=80))
    cloud.change(bench.object("web"), size=5)
    assert changes(await bench.preview()) == {}
    runs = bench.runner.runs

    plan = await bench.up(kind=Kind.REFRESH)

    assert (changes(plan), step_of(plan, "web").changed) == ({"web": "update"}, (("size",),))
    assert (cloud.calls, bench.runner.runs, bench.state.outputs) == ([], runs, {"port": 80})
    assert await bench.settle() == {"web": "update"}
    assert bench.object("web").inputs["size"] == 1


async def test_what_is_gone_leaves_the_state_with_every_edge_to_it(bench, cloud):
    await bench.up(thing("db", protect=True), thing("web", parent="db", link=out("db", "uid"), protect=False))
    cloud.vanish(bench.object("db"))

    assert changes(await bench.up(kind=Kind.REFRESH)) == {"db": "delete"}

    assert (bench.record("web").dependencies, bench.record("web").parent.is_root) == ((), True)
    assert await bench.settle() == {"db": "create", "web": "update"}


async def test_an_update_can_refresh_first(bench, cloud):
    await bench.up(thing("db", name="db"), thing("web", size=1))
    cloud.vanish(bench.object("db"))
    cloud.change(bench.object("web"), size=5)

    assert changes(await bench.up(refresh=True)) == {"db": "create", "web": "update"}
    await bench.require_settled()


async def test_the_project_can_ask_for_a_refresh_before_every_plan(bench, cloud):
    await bench.up(thing("web", size=1))
    cloud.change(bench.object("web"), size=5)
    (bench.folder / "Pulumi.yaml").write_text("name: shop\nruntime: python\noptions: {refresh: always}\n")

    assert changes(await bench.up()) == {"web": "update"}


async def test_ignored_drift_is_kept(bench, cloud):
    await bench.up(thing("web", size=1, ignore_changes=("size",)))
    cloud.change(bench.object("web"), size=5)

    assert changes(await bench.up(refresh=True)) == {}


async def test_a_refresh_can_be_targeted(bench, cloud):
    await bench.up(thing("a", size=1), thing("b", size=1))
    for name in "ab":
        cloud.change(bench.object(name), size=5)

    await bench.up(kind=Kind.REFRESH, targets=(urn("a"),))

    assert [bench.record(name).inputs["size"] for name in "ab"] == [5, 1]


async def test_secrets_stay_secret(bench, cloud):
    await bench.up(thing("db", password=Secret("first"), additional_secret_outputs=("revision",)))
    cloud.change(bench.object("db"), password="second")

    await bench.up(kind=Kind.REFRESH)

    assert bench.record("db").inputs["password"] == Secret("second")
    assert bench.record("db").outputs["revision"] == Secret(2)


async def test_drift_after_the_preview_is_not_taken_in_unseen(bench, cloud):
    await bench.up(thing("web"))
    plan = await bench.preview(kind=Kind.REFRESH)
    cloud.vanish(bench.object("web"))

    report = await bench.apply(plan)

    assert "the plan was no change, but now it would delete" in messages(report)
    assert bench.names() == ["web"]
