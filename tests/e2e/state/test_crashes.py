"""Real updates that are killed, paused or starved of disk, and their recovery."""

import random
import resource
import signal
import time

import pytest

from tests.e2e.state.helpers import (
    GATED,
    GENERATIONS,
    TIMEOUT_SECONDS,
    assert_state_is_the_cluster,
    config_maps,
    crash_at_gate,
    files_in,
    open_gate,
    state_of,
    wait_at_gate,
)
from tests.support import stories

# About as many as an update of GENERATIONS writes, and one more moment for the time before the first.
JOURNAL_LINES = 24
KILLS = stories.count(5)


def moments(chance: random.Random) -> list[int]:
    """One in each equal part of the update, so that even a few kills reach its start, its middle and its end."""
    spread = [int((part + chance.random()) * JOURNAL_LINES / KILLS) for part in range(KILLS)]
    return chance.sample(spread, KILLS)


def kill_at(moment: int, process, chance: random.Random) -> None:
    """Moments are counted in journal lines, so that they spread over the update on a machine of any speed."""
    state, deadline = state_of(), time.monotonic() + TIMEOUT_SECONDS

    def progress() -> int:
        journal = state.journal()
        return 1 + len(journal.lines) if journal else 0 if state.lock().holders() else -1

    while process.poll() is None and progress() < moment:
        assert time.monotonic() < deadline
        time.sleep(0.005)
    time.sleep(chance.uniform(0, 0.01))
    process.kill()
    assert process.wait() in (0, -signal.SIGKILL), process.stdout.read()


@pytest.mark.timeout(KILLS * 200)
async def test_killed_updates_recover_with_nothing_lost_or_doubled(any_shop, cluster, start):
    shop, chance = any_shop, random.Random(f"{stories.seed(1)} {state_of().store.url[:2]}")
    for generation, moment in enumerate(moments(chance), 1):
        shop.write(GENERATIONS.format(generation=generation))
        kill_at(moment, start(shop, "up", "--yes"), chance)
        shop.run("recover", "--yes")
        await shop.up()

        assert_state_is_the_cluster(shop, cluster)
        maps = config_maps(shop, cluster)
        expected = ["link0", "link1", "link2", f"only{generation}", "remade", "replaced", "updated"]
        assert sorted(name.partition("-")[0] for name in maps) == expected
        assert {each["data"]["generation"] for each in maps.values()} == {str(generation)}
        assert {each["data"].get("after", "updated") for each in maps.values()} <= maps.keys()
        [web] = cluster.items(shop.path("deployments", group="apps/v1"))
        assert web["spec"]["template"]["spec"]["containers"][0]["image"] == f"nginx:1.{generation}"
        assert not (await shop.preview()).has_changes
    assert "recover" in [update.kind for update in shop.stack.history()]


def test_a_crash_blocks_every_write_even_after_cancel_until_it_is_recovered(shop, cluster, start, backend):
    shop.write(GATED)
    crash_at_gate(shop, start)
    [first] = config_maps(shop, cluster)
    assert "Its holder is gone" in shop.run("up", "--yes", status=1).stderr
    shown = shop.run("stack", "--show-ids").stdout
    assert first in shown
    assert "Its holder is gone" in shown
    assert "interrupted" in shop.run("stack", "ls").stdout

    before = files_in(backend)
    assert "1 finished operation" in shop.run("recover", "--preview-only").stdout
    assert "needs confirmation" in shop.run("recover", status=1).stderr
    assert files_in(backend) == before

    shop.run("cancel", "--yes")
    assert state_of().is_interrupted()
    for command in ("destroy --yes", "state protect --all --yes", "stack export", "stack rm --yes"):
        assert "stackdeck recover" in shop.run(*command.split(), status=1).stderr
    shop.run("recover", "--yes")
    assert not state_of().is_interrupted()
    assert_state_is_the_cluster(shop, cluster)
    assert list(config_maps(shop, cluster)) == [first]


def test_a_paused_update_keeps_its_lock_and_stops_writing_once_it_has_lost_it(shop, cluster, start, backend):
    shop.write(GATED)
    process = start(shop, "up", "--yes")
    wait_at_gate(shop, process)
    process.send_signal(signal.SIGSTOP)
    assert not state_of().is_interrupted()
    assert f"pid {process.pid}" in shop.run("recover", "--yes", status=1).stderr
    shop.run("cancel", "--yes")
    shop.run("recover", "--yes")
    before = files_in(backend / ".pulumi" / "stacks", backend / ".pulumi" / "history")

    open_gate(shop)
    process.send_signal(signal.SIGCONT)
    assert "lost the stack's lock" in process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert process.returncode == 1
    assert files_in(backend / ".pulumi" / "stacks", backend / ".pulumi" / "history") == before
    assert len(config_maps(shop, cluster)) == 1
    assert_state_is_the_cluster(shop, cluster)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_an_object_whose_end_did_not_fit_on_the_disk_is_adopted(shop, cluster, start, backend):
    shop.write(GATED.replace('{"gate":', '{"bulk": "x" * 20_000, "gate":'))
    process = start(shop, "up", "--yes")
    wait_at_gate(shop, process)
    [journal] = backend.rglob("*.log")
    # Room for the begin, which holds the bulk once, but not for the end.
    room = journal.stat().st_size + 30_000
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room))
    open_gate(shop)
    output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert (process.returncode, journal.stat().st_size) == (1, room)
    assert "File too large" in output
    assert "stackdeck recover" in output

    assert "exists, and this stack created it → adopt" in shop.run("recover", "--yes").stdout
    assert len(config_maps(shop, cluster)) == 2
    assert_state_is_the_cluster(shop, cluster)
