import pytest

from tests.e2e.state.helpers import (
    GATED,
    TIMEOUT_SECONDS,
    assert_state_is_the_cluster,
    config_maps,
    open_gate,
    wait_at_gate,
)
from tests.support.cluster import wait_for

# The run that finds the file `pause` waits at its start, until the test removes `paused`.
PAUSED = """
import os, time

if os.path.exists("../pause"):
    os.rename("../pause", "../paused")
    parent = os.getppid()
    while os.path.exists("../paused") and os.getppid() == parent:
        time.sleep(0.02)
"""


def assert_one_winner(shop, cluster, racers) -> None:
    outputs = [racer.communicate(timeout=TIMEOUT_SECONDS)[0] for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0] + [1] * 7, outputs
    for racer, output in zip(racers, outputs, strict=True):
        assert racer.returncode == 0 or "locked" in output or "has changed since" in output, output
    assert len(config_maps(shop, cluster)) == 2
    assert len(shop.stack.history()) == 1
    assert_state_is_the_cluster(shop, cluster)


async def test_of_eight_updates_with_one_plan_one_wins(any_shop, cluster, start, tmp_path):
    any_shop.write(GATED)
    open_gate(any_shop)
    (plan := tmp_path / "plan.json").write_bytes(any_shop.stack.dump_plan(await any_shop.preview()))
    assert_one_winner(
        any_shop, cluster, [start(any_shop, "up", "--yes", "--plan", str(plan)) for _ in range(8)]
    )


def test_of_eight_updates_that_each_make_a_plan_one_wins(any_shop, cluster, start):
    any_shop.write(GATED)
    racers = [start(any_shop, "up", "--yes") for _ in range(8)]
    wait_for(lambda: sum(racer.poll() is None for racer in racers) <= 1, "seven to give up", TIMEOUT_SECONDS)
    open_gate(any_shop)
    assert_one_winner(any_shop, cluster, racers)


@pytest.mark.parametrize("command", [["preview"], ["up", "--yes"]], ids=["preview", "up"])
@pytest.mark.parametrize("has_ended", [False, True])
def test_a_preview_that_an_update_overtakes_says_so(shop, start, command, has_ended):
    shop.write(PAUSED + GATED)
    (shop.folder.parent / "pause").touch()
    late, paused = start(shop, *command), shop.folder.parent / "paused"
    wait_for(paused.exists, "the preview to pause", TIMEOUT_SECONDS)
    winner = start(shop, "up", "--yes")
    wait_at_gate(shop, winner)
    if has_ended:
        open_gate(shop)
        winner.wait(TIMEOUT_SECONDS)

    paused.unlink()
    output = late.communicate(timeout=TIMEOUT_SECONDS)[0]
    open_gate(shop)

    assert (late.returncode, winner.wait(TIMEOUT_SECONDS)) == (1, 0)
    assert "the stack has changed since this preview began" in output
    assert ("locked" in output) == ("up" in command and not has_ended)
