"""Services that move into components and out again."""

import re

import pytest

from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import write
from tests.support.projects import changes

GROUPS = {"cart": "create", "search": "create", "users": "create"}


def declare(shop, *, wrapped, suffix="", image="nginx:1", size="1", option=""):
    parent = 'pulumi.ComponentResource("shop:index:Service", name)' if wrapped else "None"
    write(
        shop,
        f"""
        for name in "cart", "search", "users":
            opts = Options(parent={parent}, {option})
            config = ConfigMap(name + "-config{suffix}", data={{"size": "{size}"}}, opts=opts)
            env = Secret(name + "-env{suffix}", string_data={{"key": Output.secret("swordfish")}}, opts=opts)
            sources = [{{"config_map_ref": {{"name": config.metadata.name}}}}]
            sources.append({{"secret_ref": {{"name": env.metadata.name}}}})
            spec = pods("{image}", app=name, env_from=sources)
            Deployment(name + "-pods{suffix}", metadata={{"name": name, "annotations": NO_WAIT}}, spec=spec, opts=opts)
        """,
    )


@pytest.mark.parametrize("suffix", ["", "-2"])
async def test_moves_into_components_and_back_are_one_error_and_write_nothing(shop, audit, suffix):
    declare(shop, wrapped=False)
    await shop.up()
    audit.requests()

    for wrapped, words in (True, "under"), (False, "out of"):
        declare(shop, wrapped=wrapped, suffix=suffix if wrapped else "")
        offer = await shop.stack.preview()
        [error] = offer.diagnostics
        assert (error.is_error, error.message) == (True, f"9 resources moved {words} 3 components")
        plan = await shop.preview(renames=offer.renames)
        assert changes(plan) == dict.fromkeys(GROUPS, "create" if wrapped else "delete")
        assert (await shop.stack.apply(plan)).update.succeeded
        assert not (await shop.preview()).has_work

    assert audit.writes() == []


async def test_the_advised_alias_makes_the_moves(shop, audit):
    declare(shop, wrapped=False)
    await shop.up()
    audit.requests()

    for wrapped in True, False:
        declare(shop, wrapped=wrapped)
        [error] = (await shop.stack.preview()).errors
        assert "dev" not in error.hint
        declare(shop, wrapped=wrapped, option=re.search("aliases=.*", error.hint)[0])
        assert changes(await shop.preview()).keys() == GROUPS.keys()
        await shop.up()

    assert audit.writes() == []


async def test_a_rollback_and_a_comparison_follow_what_was_moved_and_then_replaced(shop):
    declare(shop, wrapped=False)
    await shop.up()
    declare(shop, wrapped=True, image="nginx:2")
    await shop.up(renames=(await shop.stack.preview()).renames)
    rolled = {f"{name}-pods": "update" for name in GROUPS}
    assert changes(await shop.preview(kind=Kind.ROLLBACK, version=1)) == rolled
    declare(shop, wrapped=True, image="nginx:2", size="2")
    await shop.up()

    summary = shop.json("history", "--diff", "1", "3")["changeSummary"]
    plan = await shop.preview(kind=Kind.ROLLBACK, version=1)

    assert summary == {"create": 3, "update": 3, "replace": 3, "same": 3}
    assert changes(plan) == rolled | {f"{name}-config": "replace" for name in GROUPS}
    assert (await shop.stack.apply(plan)).update.succeeded
    [warning] = (await shop.preview()).diagnostics
    assert "would undo update 4, the rollback to 1" in warning.message
