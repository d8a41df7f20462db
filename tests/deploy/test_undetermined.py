"""A resource that is declared in an `apply` which the preview can't run."""

import pytest

from engine.model.plan import Kind
from tests.support.cloud_bench import changes, messages
from tests.support.cloud_program import component, out, thing

INSIDE = (
    component("group", inside=out("db", "revision")),
    thing("child", parent="group", inside=out("db", "revision"), version="2.0.0"),
    thing("inner", inside=out("db", "revision")),
)


async def agree(step):
    return True


@pytest.fixture
async def deployed(bench):
    bench.declare(thing("db", size=1), thing("plain"), *INSIDE)
    await bench.apply(ask=agree)
    return bench


def undetermined(plan):
    return {step.urn.name for step in plan.steps if step.is_undetermined}


async def test_it_is_undetermined_while_what_left_the_program_is_deleted(deployed, cloud):
    deployed.declare(thing("db", size=2), *INSIDE)

    plan = await deployed.preview()
    report = await deployed.apply(plan, ask=pytest.fail)

    assert changes(plan) == {"db": "update", "plain": "delete"}
    assert (undetermined(plan), plan.diagnostics) == ({"group", "child", "inner"}, ())
    assert (report.update.succeeded, cloud.calls) == (True, ["update db", "delete plain"])


async def test_it_is_deleted_when_no_value_is_unknown(deployed):
    deployed.declare(thing("db", size=1), thing("plain"), *INSIDE[:2])

    assert changes(await deployed.preview()) == {"inner": "delete"}
    assert not undetermined(await deployed.preview(kind=Kind.DESTROY))


async def test_the_update_does_not_delete_it_unasked(deployed):
    deployed.declare(thing("db", size=2), thing("plain"), *INSIDE[:2])

    assert "its delete was not approved" in messages(await deployed.apply())
    assert "inner" in deployed.names()
