import pytest

from engine.model.errors import NeedsRecoveryError, StackdeckError, StoreError
from engine.model.goal import Goal
from engine.model.plan import Kind, Request
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Secret
from engine.planning.decide import decide
from engine.planning.diff import Diff
from engine.programs.runner import RunResult
from tests.support.cloud import CloudProvider, Fault
from tests.support.cloud_bench import messages, outcomes, step_of
from tests.support.cloud_program import Raise, component, export, out, thing

STACK = (
    thing("db"),
    thing("api", link=out("db", "uid")),
    thing("web", depends_on=("api",)),
    thing("cron"),
    thing("report", depends_on=("cron",)),
)


async def test_a_failed_step_stops_its_dependents_and_the_next_update_goes_on_from_there(bench, cloud):
    bench.declare(*STACK)
    cloud.fail("create db")

    report = await bench.apply()

    assert outcomes(report) == {
        "create db": "failed",
        "create api": "skipped",
        "create web": "skipped",
        "create cron": "done",
        "create report": "done",
    }
    assert [each.headline for each in report.diagnostics] == ['Thing "db" (__main__.py:1): the cloud refused']
    assert not bench.stack.history()[0].succeeded
    assert await bench.settle() == {"db": "create", "api": "create", "web": "create"}


def test_the_note_of_a_retry_has_only_the_first_line_of_the_error():
    urn = Urn("urn:pulumi:dev::shop::kubernetes:helm.sh/v3:Release::web")
    failed = Record(urn, init_errors=("helm timed out\nPod web-0: ImagePullBackOff",))

    step = decide(Goal(urn.type, urn.name), failed, Record(urn), Diff())

    assert step.notes == ("tried again: helm timed out",)


async def test_an_object_that_never_became_ready_is_recorded_and_tried_again(bench, cloud):
    bench.declare(thing("web"))
    cloud.fail("create web", Fault.UNREADY)
    await bench.apply()
    made = bench.object("web")

    plan = await bench.up()

    assert step_of(plan, "web").notes == ("tried again: it never became ready",)
    assert (cloud.calls, bench.object("web").uid) == (["update web"], made.uid)
    await bench.require_settled()


async def test_a_refused_update_leaves_the_record_as_it_was(bench, cloud):
    await bench.up(thing("web", size=1))
    before = bench.record("web")
    bench.declare(thing("web", size=2))
    cloud.fail("update web")

    await bench.apply()

    assert bench.record("web") == before


async def test_after_a_failed_step_nothing_is_deleted_and_the_exports_stay(bench, cloud):
    await bench.up(thing("old"), thing("db", zone="a"), export(version=1))
    bench.declare(thing("db", zone="b"), thing("new", size=1), export(version=2))
    cloud.fail("create new")

    await bench.apply()

    assert (bench.names(), bench.state.outputs) == (["db", "db~", "old"], {"version": 1})


async def test_a_failed_delete_keeps_what_it_needs_and_lets_the_rest_go(bench, cloud):
    await bench.up(component("site"), thing("child", parent="site", depends_on=("api",)), *STACK)
    cloud.fail("delete child")

    report = await bench.apply(await bench.preview(kind=Kind.DESTROY))

    assert outcomes(report)["delete db"] == "skipped"
    assert bench.names() == ["api", "child", "db", "site"]
    await bench.destroy()
    assert cloud.objects == {}


async def test_a_program_that_crashes_halfway_deletes_nothing(bench, cloud):
    await bench.up(*STACK, export(version=1))
    bench.declare(thing("db", zone="b"), export(version=2), Raise(), *STACK[1:])
    plan = await bench.attempt()
    assert not [step for step in plan.steps if step.op == "delete"]
    with pytest.raises(StackdeckError, match="a plan with errors"):
        await bench.apply(plan)

    report = await bench.apply(Request())

    assert (report.update.succeeded, cloud.calls) == (False, ["create db"])
    assert bench.state.outputs == {"version": 1}


async def test_a_program_that_ends_badly_without_a_word_deletes_nothing(bench, cloud):
    await bench.up(*STACK)

    async def run(run, registrar):
        return RunResult(clean=False)

    bench.runner.run = run

    assert not (await bench.apply(Request())).update.succeeded
    assert cloud.calls == []


async def test_a_secret_in_a_providers_error_is_masked(bench, monkeypatch):
    async def create(self, new, progress):
        raise StackdeckError(f"bad password {new.inputs['password'].value}")

    monkeypatch.setattr(CloudProvider, "create", create)
    bench.declare(thing("db", password=Secret("hunter2hunter2")))

    assert "bad password [secret]" in messages(await bench.apply())
    assert not [key for key, data in bench.store.files.items() if b"hunter2" in data]


async def test_a_create_whose_result_cant_be_encrypted_is_kept_as_interrupted(bench, monkeypatch):
    create = CloudProvider.create

    async def create_with_a_password(self, new, progress):
        made = await create(self, new, progress)
        made.outputs["password"] = Secret("generated")
        return made

    monkeypatch.setattr(CloudProvider, "create", create_with_a_password)
    bench.keys._passphrases.clear()
    bench.declare(thing("db"))

    assert "a passphrase is needed" in messages(await bench.apply())
    assert [each.record.urn.name for each in bench.state.pending] == ["db"]


@pytest.mark.parametrize("writes", range(12))
async def test_a_backend_that_fails_at_any_write_loses_nothing(bench, cloud, writes):
    bench.declare(*STACK[:2])
    plan, allowed = await bench.preview(), iter(range(writes))

    def fail_from_now_on(key):
        if next(allowed, None) is None:
            raise StoreError("no space left on device")

    bench.store.before_write = fail_from_now_on
    with pytest.raises(StoreError, match="no space left"):
        await bench.apply(plan)
    bench.store.before_write = lambda key: None

    assert await bench.recover() == ()
    await bench.settle()
    assert len(cloud.objects) == 2


async def test_a_write_without_an_answer_blocks_updates_until_it_is_looked_up(bench, cloud):
    bench.declare(thing("db"))
    cloud.fail("create db", Fault.ANSWER_LOST)
    await bench.apply()

    with pytest.raises(NeedsRecoveryError):
        await bench.apply(Request())
    await bench.recover()

    assert await bench.settle() == {"db": "update"}
