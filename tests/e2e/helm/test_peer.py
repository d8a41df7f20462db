"""A release goes from the pulumi CLI to Stackdeck and back."""

from tests.e2e.helm.helpers import inside, release
from tests.support.peer import PEER, Pulumi, needs_provider

pytestmark = [*PEER, needs_provider]


async def test_each_takes_over_the_others_release_with_an_empty_plan(shop, chart, helm):
    pulumi = Pulumi(shop.folder)
    release(shop, "values={'replicas': 2, 'password': Output.secret('swordfish')}")
    pulumi.run("up", "--yes", "--stack", "dev")
    assert not (await shop.preview()).has_work
    assert not (await shop.preview(refresh=True)).has_work

    shop.edit("'replicas': 2", "'replicas': 1")
    plan = await shop.preview()
    assert inside(plan) == {"web-settings": "same", "web-web": "update"}
    assert (await shop.stack.apply(plan)).update.succeeded

    pulumi.run("preview", "--expect-no-changes", "--stack", "dev")
    shop.edit("'replicas': 1", "'replicas': 3")
    pulumi.run("up", "--yes", "--stack", "dev")
    assert helm.releases() == {"web": ("deployed", 3)}
    assert not (await shop.preview()).has_work
    shop.edit("web = ", "k8s.helm.v3.Release('ours', chart='./site', skip_await=True)\nweb = ")
    await shop.up()
    pulumi.run("preview", "--expect-no-changes", "--stack", "dev")
    pulumi.run("destroy", "--yes", "--stack", "dev")
    assert helm.releases() == {}
