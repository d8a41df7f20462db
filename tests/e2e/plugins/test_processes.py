"""When a plugin starts, is asked, and ends."""

import asyncio
import os
import signal
import subprocess

import psutil

from tests.e2e.plugins.helpers import write
from tests.support.cluster import wait_for
from tests.support.processes import is_alive
from tests.support.projects import STACKDECK, changes


async def wait_for_exit(pid: int) -> None:
    async with asyncio.timeout(30):
        # A process can be a zombie while its other threads are still ending.
        while psutil.pid_exists(pid):
            await asyncio.sleep(0.02)


async def test_previews_share_a_process_and_ask_it_again(shop, plugin):
    write(shop, 'Box("a", colour="red")\nBox("b", size=1)')
    await shop.up()
    first = await shop.preview()
    plugin.calls()

    shop.edit("size=1", "size=2")
    second = await shop.preview()
    assert sorted(plugin.calls()) == ["check a", "check b", "diff a", "diff b", "preview b"]
    assert [each.headline for each in second.diagnostics] == ['Box "a" (__main__.py:4): colour is deprecated']
    assert second.diagnostics == first.diagnostics

    await shop.stack.apply(second)
    # The process that previewed a write is not the one that makes it.
    calls = plugin.calls()
    assert calls[:2] == ["handshake", "configure"]
    assert sorted(calls[2:]) == ["check a", "check b", "diff a", "diff b", "update b"]
    await wait_for_exit(plugin.pids()[-2])
    assert is_alive(plugin.pids()[-1])


async def test_a_diff_that_reads_a_file_sees_each_edit_of_it(shop, plugin):
    (shop.folder / "Dockerfile").write_text("FROM one")
    write(shop, 'Box("a", recipe="Dockerfile")')
    await shop.up()
    plan = await shop.preview()
    assert (changes(plan), "Dockerfile" in plan.basis.sources) == ({}, True)

    (shop.folder / "Dockerfile").write_text("FROM two")

    assert changes(await shop.preview()) == {"a": "update"}


async def test_a_plugin_restarts_when_its_program_is_rebuilt(shop, plugin, home):
    write(shop, 'Box("a")')
    await shop.preview()

    program = home / "pulumi/plugins/resource-fake-v1.0.0/pulumi-resource-fake"
    program.write_text(program.read_text() + "# rebuilt\n")
    await shop.preview()

    first, _ = plugin.pids()
    await wait_for_exit(first)


async def test_a_plugin_restarts_when_its_config_changes_or_it_dies(shop, plugin):
    write(shop, 'Box("a")')
    await shop.preview()

    shop.stack.set_config("fake:token", "new")
    await shop.preview()
    first, second = plugin.pids()
    await wait_for_exit(first)

    os.kill(second, signal.SIGKILL)
    await wait_for_exit(second)
    await shop.up()
    assert [box["opener"] for box in plugin.boxes().values()] == ["new"]

    await shop.close()
    assert not any(map(is_alive, plugin.pids()))


def test_a_plugin_does_not_outlive_a_stackdeck_that_is_killed(shop, plugin):
    write(shop, 'Box("a", trouble="hang")')
    with subprocess.Popen([*STACKDECK, "up", "--yes", "--skip-preview"], cwd=shop.folder) as stackdeck:
        try:
            wait_for(plugin.boxes, "the create")
        finally:
            stackdeck.kill()

    assert wait_for(lambda: not any(map(is_alive, plugin.pids())), "the plugin's end")
