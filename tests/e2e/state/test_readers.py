"""The stack `shop/dev` exports, and `apps/dev` reads it."""

from engine.model.plan import Kind, Request
from engine.model.readers import outputs_read
from engine.model.references import StackName
from engine.model.values import UNKNOWN
from tests.support.readers import EXPORTS, REFERENCE, apps

__all__ = ["apps"]

SHOP = StackName("shop", "dev")


def warnings(plan):
    return [each.message for each in plan.diagnostics if each.severity == "warning" and each.urn is None]


async def test_the_names_are_stored_at_each_update_and_are_never_a_change(offline_shop, apps):
    def stored():
        return [each.names for each in offline_shop.stack.readers().stacks]

    assert stored() == [{"domain", "names"}]
    apps.edit("pulumi.export", 'shop.get_output("spare")\npulumi.export')
    plan = await apps.preview()
    assert (plan.has_work, outputs_read(plan.steps)) == (False, {SHOP: {"domain", "names", "spare"}})

    apps.write(REFERENCE + 'pulumi.export("a", shop.get_output("spare"))')
    await apps.up(targets=("**",))
    assert stored() == [{"domain", "names", "spare"}]
    await apps.up()
    assert stored() == [{"spare"}]

    apps.write(REFERENCE + 'pulumi.export("a", shop.outputs)')
    assert outputs_read((await apps.preview()).steps) == {SHOP: None}
    await apps.up()
    assert stored() == [None]


async def test_a_reference_that_is_exported_whole_may_read_any_output(apps):
    apps.write(REFERENCE + 'pulumi.export("a", shop)')
    assert outputs_read((await apps.preview()).steps) == {SHOP: None}


async def test_a_refresh_keeps_the_names_and_a_failed_update_forgets_them(offline_shop, apps):
    await apps.up(kind=Kind.REFRESH)
    assert [each.names for each in offline_shop.stack.readers().stacks] == [{"domain", "names"}]
    apps.write(REFERENCE + 'shop.get_output("spare").apply(lambda value: 1 / 0)')
    assert not (await apps.stack.apply(Request())).update.succeeded
    assert [each.names for each in offline_shop.stack.readers().stacks] == [None]


async def test_a_consumer_is_planned_with_the_known_ones_of_the_planned_outputs(apps):
    async def planned(name):
        return {"domain": "new.test", "names": {"apps": UNKNOWN}}

    apps.write(REFERENCE + 'for name in "domain", "names": pulumi.export(name, shop.require_output(name))')
    plan = await apps.stack.preview(planned_outputs=planned)
    assert plan.new_outputs == {"domain": "new.test", "names": UNKNOWN}


async def test_removing_an_output_that_is_read_is_a_warning(offline_shop, apps):
    offline_shop.write('pulumi.export("names", {"data": "shop-data"})')
    assert warnings(await offline_shop.preview()) == [
        "it removes the output domain, which apps/dev reads",
        "it removes the output names.apps, which apps/dev may read",
    ]


async def test_other_stacks_are_read_only_for_a_plan_that_removes_an_output(offline_shop, apps, backend):
    (backend / ".pulumi/stacks/apps/cut.json").write_text("{")
    offline_shop.write(EXPORTS.replace("shop.test", "new.test"))
    assert warnings(await offline_shop.preview()) == []
    offline_shop.write("raise ValueError")
    assert warnings(await offline_shop.stack.preview()) == []
    offline_shop.write(EXPORTS.replace("spare", "other"))
    [warning] = warnings(await offline_shop.preview())
    assert warning.startswith("it is not known whether apps/cut reads this stack")


async def test_destroy_and_rm_name_the_readers(offline_shop, apps):
    warning, destroy = "apps/dev still reads this stack: domain, names", Request(Kind.DESTROY)
    assert warnings(await offline_shop.stack.preview(destroy)) == [warning]
    assert (
        warnings(await offline_shop.stack.preview(destroy, ignored_readers=[StackName("apps", "dev")])) == []
    )
    assert warning in offline_shop.run("destroy", "--skip-preview", "--yes").stderr
    assert warning in offline_shop.run("stack", "rm", "dev", "--yes").stderr
