"""Faults that no real provider shows on demand: a result that differs from its plan, or is unreadable."""

import shlex
import sys
from pathlib import Path

import pytest

from engine.model.plan import Kind
from engine.providers.terraform.registry import PLATFORM
from tests.e2e.kubernetes.helpers import step_of
from tests.e2e.terraform.helpers import write


@pytest.fixture(autouse=True)
def faulty(home):
    folder = home / ".terraform.d/plugins/registry.opentofu.org/hashicorp/faulty/1.0.0" / PLATFORM
    folder.mkdir(parents=True)
    command = shlex.join([sys.executable, "-P", str(Path(__file__).with_name("faulty.py"))])
    (folder / "terraform-provider-faulty").write_text(f"#!/bin/sh\nexec {command}\n")
    (folder / "terraform-provider-faulty").chmod(0o755)


async def failure(shop, **request) -> str:
    report = await shop.stack.apply(await shop.preview(**request))
    [error] = (each for each in report.diagnostics if each.is_error)
    return error.message


def things(shop):
    return [each for each in shop.stack.snapshot().records if each.is_physical]


@pytest.mark.parametrize(
    ("trouble", "expected", "size"),
    [
        ("departs", "result differs from its plan in size", 99),
        ("unknown", "gave no value for size", None),
        ("infinity", "a value in size is not a finite number", None),
    ],
)
async def test_a_bad_result_fails_the_step_and_the_object_is_recorded(shop, trouble, expected, size):
    write(shop, f'tf("faulty_thing", "a", size=1, trouble="{trouble}")')

    assert expected in await failure(shop)

    assert [(each.id, each.outputs["size"]) for each in things(shop)] == [("thing-1", size)]
    assert step_of(await shop.preview(), "a").reasons == ("its create failed",)


async def test_a_provider_on_the_legacy_sdk_may_depart_from_its_plan(shop):
    write(shop, 'tf("faulty_thing", "a", size=1, trouble="legacy")')

    await shop.up()

    assert [each.outputs["size"] for each in things(shop)] == [99]


async def test_an_object_that_outlives_its_delete_stays_in_the_state(shop):
    write(shop, 'tf("faulty_thing", "a", trouble="stays")')
    await shop.up()

    assert "the object is still there" in await failure(shop, kind=Kind.DESTROY)

    assert [each.id for each in things(shop)] == ["thing-1"]


async def test_a_write_only_attribute_can_force_a_replacement(shop):
    write(shop, 'tf("faulty_thing", "a", password="old")')
    await shop.up()
    assert not (await shop.preview()).has_changes

    shop.edit('"old"', '"new"')

    step = step_of(await shop.preview(), "a")
    assert (step.op, step.reasons, step.uncertain) == ("replace", ("password",), False)
