"""When a resource's hooks run, and what their failures do."""

import asyncio
import json

import pytest

from engine.model.errors import StackdeckError
from engine.model.hooks import Hook, Moment
from engine.model.plan import Kind
from engine.review.build import review_plan
from tests.support.cloud import Fault
from tests.support.cloud_bench import messages, outcomes, step_of
from tests.support.cloud_program import Raise, component, out, thing

EVERY_STEP = {moment.value: ("note",) for moment in Moment if moment is not Moment.ON_ERROR}
RETRIED = {"OnError": ("retry",)}


def noting(bench, **options):
    """A hook that adds its calls to the cloud's, so that their order shows."""

    async def run(call):
        bench.cloud.calls.append(f"{call.moment.option} {call.record.urn.name}")
        return False

    return Hook("note", run, **options)


def failing(**options):
    async def run(call):
        raise StackdeckError("the check failed")

    return Hook("check", run, **options)


def retrying(seen, *, answer=True):
    async def run(call):
        seen.append((call.operation, call.errors))
        return answer

    return Hook("retry", run, is_error_hook=True)


async def test_hooks_run_around_each_step_of_an_update_and_not_in_its_preview(bench):
    note = noting(bench)
    bench.declare(note, thing("db", size=1, hooks=EVERY_STEP))
    plan = await bench.preview()
    assert bench.cloud.calls == []
    said = "hooks: before_create note; after_create note"
    assert step_of(plan, "db").notes == (said,)
    assert any(said in edit.notes for edit in review_plan(plan).edits)
    await bench.apply(plan)
    assert bench.cloud.calls == ["before_create db", "create db", "after_create db"]
    await bench.require_settled()

    await bench.up(note, thing("db", size=2, hooks=EVERY_STEP))
    assert bench.cloud.calls == ["before_update db", "update db", "after_update db"]

    plan = await bench.up(note)
    assert step_of(plan, "db").notes == ("hooks: before_delete note; after_delete note",)
    assert bench.cloud.calls == ["before_delete db", "delete db", "after_delete db"]


@pytest.mark.parametrize(("first", "order"), [(True, ("delete", "create")), (False, ("create", "delete"))])
async def test_a_replacement_runs_the_hooks_of_a_create_and_of_a_delete(bench, first, order):
    def db(trigger):
        return thing("db", hooks=EVERY_STEP, replacement_trigger=trigger, delete_before_replace=first)

    await bench.up(noting(bench), db(1))
    await bench.up(noting(bench), db(2))

    assert bench.cloud.calls == [f"{when}{verb} db" for verb in order for when in ("before_", "", "after_")]


async def test_a_hook_that_asks_for_previews_runs_in_them(bench):
    note = noting(bench, in_previews=True)
    await bench.up(note, thing("old", hooks=EVERY_STEP))
    bench.cloud.calls.clear()
    bench.declare(note, thing("new", size=2, hooks=EVERY_STEP))

    plan = await bench.preview()

    assert bench.cloud.calls == [
        "before_create new",
        "after_create new",
        "before_delete old",
        "after_delete old",
    ]
    assert "__main__.py" in plan.basis.sources


async def test_a_failed_before_hook_stops_its_step(bench):
    bench.declare(failing(), thing("db", hooks={"BeforeCreate": ("check",)}))

    report = await bench.apply()

    assert (outcomes(report), bench.cloud.calls) == ({"create db": "failed"}, [])


async def test_a_failed_after_hook_keeps_the_resource_and_skips_what_needs_it(bench):
    db = thing("db", hooks={"AfterCreate": ("check",)})
    bench.declare(failing(), db, thing("web", link=out("db", "uid")))

    report = await bench.apply()

    assert not report.update.succeeded
    assert (outcomes(report), bench.names()) == ({"create db": "done", "create web": "skipped"}, ["db"])


async def test_a_hook_that_ignores_errors_only_warns(bench):
    bench.declare(failing(ignores_errors=True), thing("db", hooks={"BeforeCreate": ("check",)}))

    report = await bench.apply()

    assert report.update.succeeded
    assert "the check failed" in messages(report)


async def test_a_delete_is_refused_if_its_hook_cannot_run(bench):
    await bench.up(noting(bench), thing("db", hooks={"AfterDelete": ("note",)}))

    assert 'hook "note" needs the program, which a destroy' in await bench.refusal(kind=Kind.DESTROY)
    bench.declare()
    assert 'its after_delete hook "note" is not in the program' in await bench.refusal()

    plan = await bench.up(thing("db"))
    assert step_of(plan, "db").notes == ("its hooks change",)
    await bench.destroy()
    assert bench.cloud.objects == {}


async def test_a_rollback_is_refused_if_its_step_has_hooks(bench):
    await bench.up(noting(bench), thing("db", size=1, hooks=EVERY_STEP))
    await bench.up(noting(bench), thing("db", size=2, hooks=EVERY_STEP))

    assert "needs the program, which a rollback" in await bench.refusal(kind=Kind.ROLLBACK, version=1)


async def test_no_delete_hook_runs_after_a_failure_or_a_stop(bench):
    note, stop = noting(bench), asyncio.Event()
    await bench.up(note, thing("db", hooks=EVERY_STEP))
    bench.declare(note)
    plan = await bench.preview()

    async def stopping(call):
        stop.set()
        return False

    bench.runner.script = (note, Raise())
    await bench.apply(plan)
    assert bench.cloud.calls == []

    bench.declare(note, Hook("stop", stopping), thing("web", size=3, hooks={"AfterCreate": ("stop",)}))
    await bench.apply(stop=stop)
    assert (bench.cloud.calls, bench.names()) == (["create web"], ["db", "web"])


async def test_a_component_has_hooks_too(bench):
    await bench.up(noting(bench), component("group", hooks=EVERY_STEP))
    assert bench.cloud.calls == ["before_create group"]

    await bench.up(noting(bench))
    assert bench.cloud.calls == ["before_delete group", "after_delete group"]


async def test_an_error_hook_has_each_operation_tried_again(bench):
    seen = []
    for verb, *script in (
        ("create", thing("db", hooks=RETRIED)),
        ("update", thing("db", size=2, hooks=RETRIED)),
        ("delete",),
    ):
        bench.cloud.fail(f"{verb} db")
        await bench.up(retrying(seen), *script)
        assert (seen.pop(), bench.cloud.calls) == ((verb, (Fault.REFUSED.value,)), [f"{verb} db"])


async def test_a_retry_finishes_the_object_that_a_failed_create_left(bench):
    bench.cloud.fail("create db", Fault.UNREADY)
    bench.declare(retrying([]), thing("db", hooks=RETRIED))

    report = await bench.stack.apply(await bench.preview())

    assert (report.update.succeeded, bench.cloud.calls) == (True, ["create db", "update db"])
    await bench.require_settled()


@pytest.mark.parametrize(("fault", "asked"), [(Fault.REFUSED, 1), (Fault.ANSWER_LOST, 0)])
async def test_a_write_is_not_repeated_unasked_or_if_its_outcome_is_unknown(bench, fault, asked):
    seen = []
    bench.cloud.fail("create db", fault)
    bench.declare(retrying(seen, answer=not asked), thing("db", hooks=RETRIED))

    report = await bench.apply()

    assert (outcomes(report), len(seen), bench.cloud.tried) == ({"create db": "failed"}, asked, 1)


async def test_hooks_are_stored_as_pulumi_stores_them(bench):
    await bench.up(noting(bench), thing("db", hooks={"BeforeDelete": ("note",)}))

    state = json.loads(bench.stack.export_state())

    assert (state["version"], state["features"]) == (4, ["hooks"])
    assert state["deployment"]["resources"][-1]["resourceHooks"] == {"BeforeDelete": ["note"]}
