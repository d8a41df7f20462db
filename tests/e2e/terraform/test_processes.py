"""A provider's process: its socket, its lifetime, and the calls it receives."""

import asyncio
from pathlib import Path

import psutil

from engine.providers.terraform.process import TerraformProcess
from tests.e2e.terraform.helpers import write
from tests.support.processes import children_running


def providers() -> list[psutil.Process]:
    return children_running("terraform-provider-")


async def test_it_stays_warm_on_a_private_socket_and_is_asked_only_what_is_new(shop, monkeypatch):
    calls, call = [], TerraformProcess.call
    monkeypatch.setattr(
        TerraformProcess,
        "call",
        lambda self, method, *rest: calls.append(method) or call(self, method, *rest),
    )
    write(shop, 'tf("random_pet", "a", length=1)\ntf("random_pet", "b", length=2)')
    await shop.up()
    await shop.preview()
    [process] = providers()
    [socket] = {each.laddr for each in process.net_connections("unix") if each.laddr}
    assert (Path(socket).parent.stat().st_mode & 0o777, process.net_connections("inet")) == (0o700, [])

    calls.clear()
    await shop.preview()
    assert calls == []

    process.kill()
    while psutil.pid_exists(process.pid):
        await asyncio.sleep(0.02)
    shop.edit("length=2", "length=3")
    await shop.up()
    assert "GetProviderSchema" not in calls

    await shop.close()
    assert (providers(), Path(socket).parent.exists()) == ([], False)
