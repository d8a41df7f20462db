"""The commands on a real cluster, with the state in the stand-in for Pulumi Cloud."""

import shutil

from tests.e2e.state.helpers import GATED, config_maps, crash_at_gate


def test_a_killed_update_is_recovered_with_nothing_from_its_home(shop, pulumi_cloud, cluster, start, home):
    shop.write(GATED)
    shop.run("stack", "init", "acme/dev")
    crash_at_gate(shop, start)
    shutil.rmtree(home / "stackdeck")
    stack = pulumi_cloud.stacks["acme/shop/dev"]
    assert "stackdeck:pins.0" in stack.tags
    assert "Its holder is gone" in shop.run("up", "--yes", status=1).stderr

    shop.run("recover", "--yes")
    shop.run("up", "--yes")
    recorded = [each["id"] for each in stack.deployment["resources"] if each["type"].endswith(":ConfigMap")]
    assert sorted(recorded) == sorted(f"{shop.namespace}/{name}" for name in config_maps(shop, cluster))
    assert (len(recorded), [each.result for each in stack.history]) == (2, ["failed", "succeeded"])
