"""`stackdeck:providers` hands the package to Pulumi's own plugin."""

import pytest

from engine.model.errors import StackdeckError
from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import objects, refusal, uids, write
from tests.support.peer import needs_provider
from tests.support.projects import changes

PROGRAM = """
ConfigMap("plain", metadata={"name": "plain"}, data={"a": "1"})
"""


def choose(shop, choice: str) -> None:
    (shop.folder / "Pulumi.dev.yaml").write_text(f"config:\n  stackdeck:providers: {choice}\n")


async def test_the_choice_is_checked_and_is_not_ignored(shop, monkeypatch):
    monkeypatch.setenv("PULUMI_IGNORE_AMBIENT_PLUGINS", "true")
    write(shop, PROGRAM)
    choose(shop, "{kubernetes: magic}")
    with pytest.raises(StackdeckError, match="stackdeck:providers must map packages to"):
        await shop.preview()

    choose(shop, "{kubernetes: plugin}")
    assert "can't download the plugin kubernetes" in await refusal(shop)


@needs_provider
async def test_the_plugin_takes_over_and_builds_its_own_components(shop, cluster):
    write(shop, PROGRAM)
    await shop.up()
    before = uids(shop, cluster)

    choose(shop, "{kubernetes: plugin}")
    write(shop, PROGRAM + 'ConfigMap("more")\nk8s.yaml.v2.ConfigGroup("group", objs=[])')
    plan = await shop.preview()

    assert changes(plan) == {"more": "create", "group": "create"}
    assert "is served by Pulumi's plugin" in plan.diagnostics[0].message
    assert plan.basis.targets
    assert (await shop.stack.apply(plan)).update.succeeded
    assert uids(shop, cluster).items() > before.items()
    assert not (await shop.preview()).has_changes
    await shop.up(kind=Kind.DESTROY)
    assert objects(shop, cluster) == {}
