"""Stackdeck and the pulumi CLI on one stack of Kubernetes objects."""

import shutil

import pytest

from tests.e2e.state.helpers import (
    FIXTURES,
    GATED,
    assert_state_is_the_cluster,
    config_maps,
    crash_at_gate,
    state_of,
)
from tests.support.peer import PEER, Pulumi, needs_provider

pytestmark = PEER


@pytest.fixture
def pulumi(shop):
    peer = Pulumi(shop.folder)
    peer.run("stack", "select", "dev")
    return peer


@pytest.fixture
def site(shop):
    shutil.copy(FIXTURES / "project" / "__main__.py", shop.folder)
    shop.stack.set_config("password", "hunter2", secret=True)
    shop.stack.set_config("greeting", "hello")
    return shop


def web(shop, cluster):
    [found] = cluster.items(shop.path("deployments", group="apps/v1"))
    return found["metadata"]["uid"], found["spec"]["replicas"]


@needs_provider
def test_what_pulumi_deployed_gives_an_empty_plan_and_can_be_handed_back(site, pulumi, cluster):
    pulumi.run("up", "--yes", "--skip-preview")
    uid, _ = web(site, cluster)
    site.run("preview", "--expect-no-changes")
    site.run("up", "--yes", "--refresh", "--expect-no-changes")
    pulumi.run("preview", "--expect-no-changes")

    site.run("config", "set", "replicas", "2")
    assert "1 updated" in site.run("up", "--yes").stdout
    assert web(site, cluster) == (uid, 2)
    pulumi.run("preview", "--expect-no-changes")
    site.run("destroy", "--yes")
    assert config_maps(site, cluster) == {}


@needs_provider
def test_what_we_deployed_gives_pulumi_an_empty_plan_and_can_be_taken_back(site, pulumi, cluster):
    site.run("up", "--yes")
    uid, _ = web(site, cluster)
    pulumi.run("preview", "--diff", "--expect-no-changes")

    pulumi.run("config", "set", "replicas", "2")
    pulumi.run("up", "--yes", "--skip-preview", "--refresh")
    assert web(site, cluster) == (uid, 2)
    site.run("preview", "--diff", "--expect-no-changes")
    pulumi.run("destroy", "--yes", "--skip-preview")
    assert config_maps(site, cluster) == {}


def test_pulumi_sees_our_crash_and_what_it_then_writes_loses_us_nothing(
    shop, pulumi, cluster, start, tmp_path
):
    shop.write(GATED)
    crash_at_gate(shop, start)
    assert "currently locked" in pulumi.run("refresh", "--yes", "--skip-preview", fails=True)
    pulumi.run("cancel", "--yes")
    pulumi.run("stack", "export", "--file", file := str(tmp_path / "export.json"))
    cleared = pulumi.run("stack", "import", "--file", file)
    assert "pending operation 'creating'" in cleared
    assert "ConfigMap::first" in cleared

    assert "Another tool has written the state" in shop.run("recover", "--yes").stdout
    assert len(config_maps(shop, cluster)) == 1
    assert_state_is_the_cluster(shop, cluster)


def test_a_crash_follows_the_stack_that_pulumi_renames(shop, pulumi, cluster, start):
    shop.write(GATED)
    crash_at_gate(shop, start)
    for command in ("cancel --yes", "stack rename prod", "stack init dev"):
        pulumi.run(*command.split())
    assert "nothing to recover" in shop.run("recover", "-s", "dev", "--yes").stderr
    shop.run("recover", "-s", "prod", "--yes")
    shop.run("up", "-s", "prod", "--yes")
    assert len(config_maps(shop, cluster)) == 2
    assert_state_is_the_cluster(shop, cluster, "prod")


def test_a_crash_goes_with_the_stack_that_pulumi_removes(shop, pulumi, start):
    shop.write(GATED)
    crash_at_gate(shop, start)
    for command in ("cancel --yes", "stack rm --yes --force", "stack init dev"):
        pulumi.run(*command.split())
    assert state_of().journal() is None
    assert shop.stack.targets() == []
