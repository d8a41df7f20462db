"""A stack whose cluster is not the one that it is pinned to."""

import os
from dataclasses import replace
from pathlib import Path

import yaml

from tests.e2e.state.scenes import GATED, assert_state_is_the_cluster, crash_at_gate, state_of


def pin_elsewhere() -> None:
    state = state_of()
    state.save_pins(
        {id_: replace(pin, id="gone", label="the old cluster") for id_, pin in state.pins().items()}
    )


def name_the_context(name: str) -> None:
    file = Path(os.environ["KUBECONFIG"])
    config = yaml.safe_load(file.read_text())
    config["current-context"] = config["contexts"][0]["name"] = name
    file.write_text(yaml.safe_dump(config))


async def test_after_a_retarget_a_refresh_goes_by_the_new_settings(shop):
    shop.write('k8s.core.v1.ConfigMap("settings")')
    name_the_context("old")
    shop.stack.set_config("kubernetes:context", "old")
    await shop.up()
    pin_elsewhere()
    name_the_context("new")
    shop.stack.set_config("kubernetes:context", "new")
    assert "pinned to the old cluster" in (await shop.stack.preview()).errors[0].message

    assert (
        f'the old cluster, namespace "{shop.namespace}" → new ('
        in shop.run("stack", "retarget", "--yes").stdout
    )
    shop.run("refresh", "--yes", "--expect-no-changes")
    assert not (await shop.preview()).has_changes


async def test_damaged_pins_are_written_anew_as_their_error_says(shop):
    shop.write('k8s.core.v1.ConfigMap("settings")')
    await shop.up()
    pins = state_of().pins()
    state_of().store.put(".stackdeck/stacks/shop/dev/targets.json", b"{")
    assert "stack retarget" in shop.run("stack", status=1).stderr
    shop.run("stack", "retarget", "--yes")
    assert state_of().pins() == pins


def test_a_crash_in_a_cluster_that_is_gone_is_no_dead_end(shop, cluster, start):
    shop.write(GATED)
    crash_at_gate(shop, start)
    pin_elsewhere()
    shop.run("stack", "retarget", "--yes")
    shop.run("recover", "--yes")
    assert_state_is_the_cluster(shop, cluster)
    assert "the old cluster" not in shop.run("stack").stdout
