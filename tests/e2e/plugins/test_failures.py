"""Plugins that refuse, fail halfway, hang or die."""

import asyncio

import pytest

from engine.api.project import OpenProject
from engine.model.plan import Kind
from engine.model.recovery import Choice
from tests.e2e.kubernetes.helpers import refusal, step_of
from tests.e2e.plugins.helpers import write
from tests.support.projects import changes


async def failure(shop) -> str:
    report = await shop.stack.apply(await shop.preview())
    [error] = (each for each in report.diagnostics if each.is_error)
    return error.headline


async def test_a_failed_check_and_a_refused_create_leave_nothing(shop, plugin):
    write(shop, 'Box("a", size=0, trouble="refuse")')
    assert (await refusal(shop)).startswith('Box "a" (__main__.py:4): size')

    shop.edit("size=0", "size=1")
    assert await failure(shop) == 'Box "a" (__main__.py:4): out of space'
    assert changes(await shop.preview()) == {"a": "create"}


async def test_a_partial_failure_keeps_the_id(shop, plugin):
    write(shop, 'Box("a", name="a", trouble="jam")')
    assert await failure(shop) == 'Box "a" (__main__.py:4): the lid is jammed'

    shop.edit(', trouble="jam"', "")
    plan = await shop.preview()

    assert (changes(plan), step_of(plan, "a").old.id) == ({"a": "update"}, "a")
    assert (await shop.stack.apply(plan)).update.succeeded


async def test_an_update_that_fails_halfway_keeps_the_old_inputs(shop, plugin):
    write(shop, 'Box("a", name="a", size=1)')
    await shop.up()
    shop.edit("size=1", 'size=2, trouble="jam"')
    assert await failure(shop) == 'Box "a" (__main__.py:4): the lid is jammed'

    step = step_of(await shop.preview(), "a")

    assert (step.op, step.old.inputs["size"], step.old.outputs["size"]) == ("update", 1, 2)


@pytest.mark.parametrize(
    ("trouble", "cause"), [("infinity", "is inf"), ("depth 321", "is nested more than 320")]
)
async def test_an_object_whose_outputs_cannot_be_read_is_in_the_state(shop, plugin, trouble, cause):
    write(shop, f'Box("a", name="a", trouble="{trouble}")')

    assert f"""the plugin's answer can't be read: a value in "odd" {cause}""" in await failure(shop)

    [record] = (each for each in shop.stack.snapshot().records if each.is_physical)
    assert (record.id, record.outputs["serial"]) == ("a", plugin.boxes()["a"]["serial"])
    await shop.up(kind=Kind.DESTROY)
    assert plugin.boxes() == {}


async def test_the_deepest_outputs_that_can_be_read_can_be_stored_and_shown(shop, plugin):
    write(shop, 'Box("a", name="a", trouble="depth 320")')
    await shop.up()

    shop.run("stack", "export")
    shop.run("destroy", "--yes", "--diff")

    assert plugin.boxes() == {}


async def test_a_create_whose_call_breaks_off_is_left_to_be_recovered(shop, plugin):
    write(shop, 'Box("a", name="a", trouble="unavailable")')
    assert (await failure(shop)).endswith("the connection broke")

    [interrupted] = (await shop.stack.examine()).interrupted

    assert interrupted.record.urn.name == "a"


async def test_a_plugin_that_dies_in_a_create_leaves_it_to_be_recovered_by_its_id(shop, plugin):
    write(shop, 'Box("a", name="a", trouble="die")')
    assert (await failure(shop)).endswith("exited with status 2 during Create\npanic: the plugin crashed")
    shop.edit(', trouble="die"', "")

    [interrupted] = (await shop.stack.examine()).interrupted
    await shop.stack.recover({interrupted.key: Choice(adopt=True, id="a")})

    serial = plugin.boxes()["a"]["serial"]
    await shop.up()
    assert plugin.boxes()["a"]["serial"] == serial


async def test_abandoning_an_update_cancels_the_plugin_and_keeps_what_it_had_made(shop, plugin):
    write(shop, 'Box("a", name="a", trouble="hang")')
    applying = asyncio.ensure_future(shop.stack.apply(await shop.preview()))
    while not plugin.boxes():
        await asyncio.sleep(0.02)

    applying.cancel()
    await asyncio.wait([applying])

    assert "cancel" in plugin.calls()
    snapshot = shop.stack.snapshot()
    assert ([each.id for each in snapshot.records if each.is_physical], snapshot.pending) == (["a"], ())


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo 'no licence' >&2; exit 3", "the plugin fake exited with status 3 at startup\nno licence"),
        ("echo hello; sleep 100", "the plugin fake printed b'hello' instead of its port"),
    ],
)
async def test_a_plugin_that_cannot_start_says_why(shop, plugin, home, script, expected):
    (home / "pulumi/plugins/resource-fake-v1.0.0/pulumi-resource-fake").write_text(f"#!/bin/sh\n{script}\n")
    write(shop, 'Box("a")\nBox("b")')

    assert (await refusal(shop)).strip() == expected


async def test_the_sandbox_refuses_a_plugin_that_could_reach_elsewhere(shop, plugin):
    write(shop, 'Box("a")')
    stack = OpenProject(shop.folder, sandbox=True).open("dev")
    try:
        [error] = (await stack.preview()).errors
    finally:
        await stack.close()

    assert 'the plugin "fake" could reach anything' in error.message
    assert plugin.calls() == []


def test_continue_on_error_stores_the_outputs_of_a_program_that_ran_to_its_end(shop, plugin):
    write(shop, 'pulumi.export("a", Box("a", size=1).size)\npulumi.export("b", 0)')
    shop.run("up", "--yes")
    shop.edit("size=1", "size=2")
    shop.edit('"b", 0', '"b", Box("b", size=3, trouble="refuse").size')

    shop.run("up", "--yes", status=1)
    assert shop.json("stack", "output") == {"a": 1, "b": 0}

    shop.run("up", "--yes", "--continue-on-error", status=1)
    assert shop.json("stack", "output") == {"a": 2, "b": 0}

    write(shop, 'pulumi.export("a", 9)\nraise SystemExit(1)')
    shop.run("up", "--yes", "--skip-preview", "--continue-on-error", status=1)
    assert shop.json("stack", "output") == {"a": 2, "b": 0}
