"""No child process outlives the process that started it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from engine.support.attached import run_attached
from tests.support.cluster import wait_for
from tests.support.processes import is_alive

PARENT = """
import asyncio, os, sys
from pathlib import Path
from engine.support.attached import run_attached
from engine.support.processes import run_tool
from engine.support.commands import run
from engine.providers.hosts.transport.local import LocalConnection

command = ["sh", "-c", "sleep 300 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"]

async def on_this_host():
    async with LocalConnection(Path()).start(command) as child:
        await child.status()
"""


@pytest.mark.parametrize(
    "call",
    [
        "asyncio.run(run(command, Path()))",
        "asyncio.run(run_tool(command, Path(), os.environ))",
        "asyncio.run(on_this_host())",
        "run_attached(command, os.environ)",
    ],
)
def test_kill_9_ends_a_child_and_its_own_children(tmp_path, call):
    with subprocess.Popen([sys.executable, "-c", PARENT + call], cwd=tmp_path) as parent:
        try:
            wait_for((tmp_path / "pids").exists, "the child", 90)
            pids = [int(each) for each in (tmp_path / "pids").read_text().split()]
            assert list(map(is_alive, pids)) == [True, True]
        finally:
            parent.kill()

    wait_for(lambda: not any(map(is_alive, pids)), "the children's end")


def test_what_an_attached_program_leaves_running_is_neither_awaited_nor_killed():
    done = run_attached(["sh", "-c", "sleep 300 & echo $!"], os.environ)

    assert is_alive(int(done.output))
    os.kill(int(done.output), 9)


def test_an_attached_program_is_killed_at_its_timeout():
    said = []
    with pytest.raises(TimeoutError):
        run_attached(
            ["sh", "-c", "sleep 300 & printf $! >&2; wait"],
            os.environ,
            Path(),
            timeout=lambda: 0 if said else 90,
            on_error_line=said.append,
        )

    wait_for(lambda: not is_alive(int(said[0])), "the child's end")
