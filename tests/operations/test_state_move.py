"""`state move` between two projects: what moves, what is refused, and what the stacks do afterwards."""

import pytest

from engine.model.errors import LockedError, PassphraseError, StackdeckError, StalePlanError
from engine.model.plan import Kind, Op
from engine.model.values import Secret
from engine.secrets.passphrase import Keyring
from engine.state.transaction import locked
from tests.support.cloud_bench import changes, messages
from tests.support.cloud_program import component, out, provider, thing

GROUP = [component("group"), thing("db", parent="group"), thing("cache", parent="group")]


async def test_a_component_moves_with_its_children_and_neither_stack_plans_a_change(stacks):
    await stacks.source.up(*GROUP, thing("web"))
    await stacks.destination.up(thing("own"))
    objects = dict(stacks.cloud.objects)

    await stacks.move("group")

    assert (
        stacks.destination.records["db"].urn
        == "urn:pulumi:prod::data::shop:index:Group$cloud:index:Thing::db"
    )
    assert not (await stacks.source.preview(thing("web"))).has_work
    assert not (await stacks.destination.preview(*GROUP, thing("own"))).has_work
    assert stacks.cloud.objects == objects
    await stacks.source.up(kind=Kind.DESTROY)
    assert len(stacks.cloud.objects) == 3
    await stacks.destination.up(kind=Kind.DESTROY)
    assert not stacks.cloud.objects


async def test_a_child_that_leaves_its_parent_gets_the_urn_of_a_top_level_resource(stacks):
    await stacks.source.up(*GROUP, thing("replica", parent="db"))
    await stacks.move("db")

    assert sorted(stacks.source.records) == ["cache", "group"]
    assert not (await stacks.destination.preview(thing("db"), thing("replica", parent="db"))).has_work


async def test_including_parents_moves_their_other_children_too(stacks):
    await stacks.source.up(*GROUP, thing("web"))
    await stacks.move("db", include_parents=True)

    assert (list(stacks.source.records), sorted(stacks.destination.records)) == (
        ["web"],
        ["cache", "db", "group"],
    )


async def test_naming_the_root_moves_every_resource(stacks):
    script = [*GROUP, provider("west", region="west"), thing("far", provider="west")]
    await stacks.source.up(*script)
    await stacks.move("shop-dev")

    assert list(stacks.source.records) == ["west"]
    assert not (await stacks.destination.preview(*script)).has_work


async def test_broken_dependencies_are_listed_and_dropped_in_both_stacks(stacks):
    await stacks.source.up(
        thing("net"),
        thing("db", link=out("net", "uid"), deleted_with="net"),
        thing("web", depends_on=("db",)),
    )
    plan = await stacks.move("db")

    def listed(broken):
        return [
            (each.dependent.name, each.dependency.name, each.properties, each.deleted_with) for each in broken
        ]

    assert listed(plan.broken_in_source) == [("web", "db", (), False)]
    assert listed(plan.broken_in_destination) == [("db", "net", ("link",), True)]
    db = stacks.destination.records["db"]
    assert set(db.needs()) == {db.parent, db.provider.urn}
    assert stacks.source.records["web"].dependencies == ()


async def test_secrets_open_with_the_destinations_passphrase_and_protection_stays(stacks, planted):
    db = thing("db", password=Secret(password := planted.new()), protect=True)
    await stacks.source.up(db)
    await stacks.move("db")

    moved = stacks.destination.records["db"]
    assert (moved.inputs["password"], moved.protect) == (Secret(password), True)
    [ended] = stacks.destination.files.history.report(1, stacks.destination.keys).steps
    assert ended.step.new.inputs["password"] == Secret(password)
    with pytest.raises(PassphraseError):
        stacks.destination.files.load().checkpoint.snapshot(stacks.source.keys)


async def test_a_wrong_passphrase_names_its_stack(stacks):
    await stacks.source.up(thing("db", password=Secret("hunter22")))
    stacks.destination.keys = Keyring(["passphrase of shop"])

    with pytest.raises(PassphraseError, match="data/prod") as raised:
        stacks.plan("db")
    assert "STACKDECK_DEST_PASSPHRASE" in raised.value.diagnostic.hint


async def test_a_provider_is_copied_once_with_its_pin(stacks):
    west = provider("west", region="west")
    script = [west, thing("a", provider="west"), thing("b", provider="west")]
    await stacks.source.up(*script)

    assert [urn.name for urn in (await stacks.move("a")).copied_providers] == ["west"]
    assert (await stacks.move("b")).copied_providers == ()
    assert [each.label for each in stacks.destination.stack.targets()] == ["west"]
    assert not (await stacks.destination.preview(*script)).has_work
    assert not (await stacks.source.preview(west)).has_work


async def test_a_provider_inside_a_component_moves_with_it_unless_another_resource_uses_it(stacks):
    inside = [
        component("group"),
        provider("own", parent="group"),
        thing("db", parent="group", provider="own"),
    ]
    await stacks.source.up(*inside, thing("web", provider="own"))
    with pytest.raises(StackdeckError, match=r'"web".*its provider Provider "own" moves'):
        stacks.plan("group")

    await stacks.source.up(*inside)
    await stacks.move("group")
    assert not stacks.source.records
    assert not (await stacks.destination.preview(*inside)).has_work


async def test_a_provider_of_the_same_name_with_other_settings_is_refused(stacks):
    await stacks.source.up(provider("p", region="west"), thing("db", provider="p"))
    await stacks.destination.up(provider("p", region="north"))

    with pytest.raises(StackdeckError, match='has Provider "p" already, with another region'):
        stacks.plan("db")


async def test_default_providers_that_are_pinned_to_different_targets_are_refused(stacks):
    await stacks.source.up(thing("db"))
    stacks.cloud.region = "north"
    await stacks.destination.up(thing("own"))

    with pytest.raises(StackdeckError, match="pinned to east in shop/dev, but to north in data/prod"):
        stacks.plan("db")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["db", "nothing"], "the state has no nothing"),
        (["west"], "a provider can't be moved"),
        (["web"], 'data/prod has Thing "web" already'),
        (["group"], None),
    ],
)
async def test_planning_writes_nothing_and_refuses_bad_arguments(stacks, names, message):
    await stacks.source.up(*GROUP, thing("web"), provider("west"))
    await stacks.destination.up(thing("web"))
    files = dict(stacks.store.files)

    if message:
        with pytest.raises(StackdeckError, match=message):
            stacks.plan(*names)
    else:
        assert len(stacks.plan(*names).plan.moved) == 3
    assert stacks.store.files == files


async def test_two_children_that_would_get_one_urn_are_refused(stacks):
    await stacks.source.up(*GROUP, thing("db", key="other"))
    urns = [each.urn for each in stacks.source.stack.snapshot().records if each.urn.name == "db"]

    with pytest.raises(StackdeckError, match='two resources would be Thing "db"'):
        stacks.plan(*urns)


async def test_a_resource_whose_old_object_awaits_deletion_is_refused(stacks):
    await stacks.source.up(thing("db", zone="a"))
    stacks.cloud.fail("delete db")
    await stacks.source.stack.apply(await stacks.source.preview(thing("db", zone="b")))

    with pytest.raises(StackdeckError, match="replacement is unfinished"):
        stacks.plan("db")


@pytest.mark.parametrize(("side", "name"), [("source", "shop/dev"), ("destination", "data/prod")])
async def test_a_lock_or_a_change_of_either_stack_stops_the_move(stacks, side, name):
    await stacks.source.up(thing("db"))
    planned, other = stacks.plan("db"), getattr(stacks, side)
    async with locked(other.files):
        with pytest.raises(LockedError, match=f"{name}: the stack is locked"):
            await planned.apply()
    await other.up(*([thing("db")] if side == "source" else []), thing("new"))
    files = dict(stacks.store.files)

    with pytest.raises(StalePlanError, match=name):
        await planned.apply()
    assert stacks.store.files == files


async def test_both_histories_record_the_move(stacks):
    await stacks.source.up(thing("db"), thing("web"))
    await stacks.move("db")

    for each, message, op in [
        (stacks.source, "Moved 1 resource to data/prod", Op.DISCARD),
        (stacks.destination, "Moved 1 resource from shop/dev", Op.IMPORT),
    ]:
        update = each.stack.history()[0]
        assert (update.kind, update.message) == (Kind.STATE_MOVE, message)
        [ended] = each.stack.report(update.version).steps
        assert (ended.step.op, ended.step.urn.name) == (op, "db")


async def test_a_rollback_across_the_move_is_refused_in_both_stacks(stacks):
    await stacks.source.up(thing("db"), thing("web", size=1))
    await stacks.destination.up(thing("own"))
    await stacks.move("db")

    for each in stacks.source, stacks.destination:
        plan = await each.preview(kind=Kind.ROLLBACK, version=1)
        assert plan.errors
        assert "older than update 2, a `state move`" in messages(plan)
        assert changes(plan) == {}
    await stacks.source.up(thing("web", size=2))
    assert changes(await stacks.source.preview(kind=Kind.ROLLBACK, version=2)) == {"web": "update"}
    assert changes(await stacks.destination.preview(kind=Kind.ROLLBACK, version=2)) == {}


async def test_plans_warn_until_the_code_has_moved(stacks):
    await stacks.source.up(thing("db"), thing("web"))
    await stacks.move("db")

    creating = await stacks.source.preview(thing("db"), thing("web"))
    assert 'creates Thing "db" again, which `state move` moved to data/prod' in messages(creating)
    assert 'deletes Thing "db", which `state move` moved from shop/dev' in messages(
        await stacks.destination.preview()
    )

    await stacks.destination.up(thing("db"))
    assert messages(await stacks.destination.preview()) == ""


async def test_a_preview_that_fails_because_the_moved_object_exists_names_the_move(stacks):
    await stacks.source.up(db := thing("db", name="fixed"))
    await stacks.move("db")

    plan = await stacks.source.preview(db)
    assert "fixed exists already" in plan.errors[0].message
    assert "which `state move` moved to data/prod" in messages(plan)


async def test_a_resource_can_be_moved_back(stacks):
    await stacks.source.up(*GROUP)
    before = stacks.source.records
    await stacks.move("group")
    await stacks.move("group", back=True)

    assert not stacks.destination.records
    assert {name: each.outputs for name, each in stacks.source.records.items()} == {
        name: each.outputs for name, each in before.items()
    }
    assert not (await stacks.source.preview(*GROUP)).has_work
