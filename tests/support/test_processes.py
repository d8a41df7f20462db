"""No child process outlives the process that started it."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from engine.support.attached import run_attached
from engine.support.processes import ChildProcess, FinishedProcess, run_tool
from tests.support.cluster import wait_for
from tests.support.processes import is_alive

PARENT = """
import asyncio, os, sys
from pathlib import Path
from engine.support.attached import run_attached
from engine.support.guard import Guard
from engine.support.processes import run_tool
from engine.providers.hosts.transport.local import LocalConnection

command = ["sh", "-c", "sleep 300 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"]

def watch(guard, pid, watch=Guard.watch):
    watch(guard, pid)
    Path("watched").touch()

Guard.watch = watch

async def on_this_host():
    async with LocalConnection(Path()).start(command) as child:
        await child.status()
"""


@pytest.mark.parametrize(
    "call",
    [
        "asyncio.run(run_tool(command, Path(), stdin=b'x', graceful=True))",
        "asyncio.run(run_tool(command, Path(), os.environ))",
        "asyncio.run(on_this_host())",
        "run_attached(command, os.environ)",
    ],
)
def test_kill_9_ends_a_child_and_its_own_children(tmp_path, call):
    with subprocess.Popen([sys.executable, "-c", PARENT + call], cwd=tmp_path) as parent:
        try:
            wait_for((tmp_path / "pids").exists, "the child", 90)
            wait_for((tmp_path / "watched").exists, "the guard")
            pids = [int(each) for each in (tmp_path / "pids").read_text().split()]
            assert list(map(is_alive, pids)) == [True, True]
        finally:
            parent.kill()

    wait_for(lambda: not any(map(is_alive, pids)), "the children's end")


async def test_a_tool_gets_all_of_its_input_and_returns_all_of_its_output(tmp_path):
    text = "line\n" * 500_000
    done = await run_tool(["sh", "-c", "cat; echo failed >&2; exit 3"], tmp_path, stdin=text.encode())

    assert done == FinishedProcess(3, text, "failed\n")


async def test_a_tool_may_exit_without_reading_its_input(tmp_path):
    assert await run_tool(["true"], tmp_path, stdin=bytes(5_000_000)) == FinishedProcess(0, "", "")


async def test_what_a_tool_leaves_running_is_killed_and_not_awaited(tmp_path):
    done = await asyncio.wait_for(run_tool(["sh", "-c", "sleep 300 & echo $!"], tmp_path), 90)

    wait_for(lambda: not is_alive(int(done.output)), "the child's end")


@pytest.mark.parametrize("graceful", [True, False])
async def test_a_cancelled_tool_gets_time_to_clean_up_only_if_graceful(tmp_path, graceful):
    script = "trap 'sleep 0.1; touch cleaned; exit' TERM; sleep 300 & echo $! > pid.tmp; mv pid.tmp pid; wait"
    running = asyncio.create_task(run_tool(["sh", "-c", script], tmp_path, graceful=graceful))
    await asyncio.to_thread(wait_for, (tmp_path / "pid").exists, "the child", 90)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running

    assert (tmp_path / "cleaned").exists() == graceful
    wait_for(lambda: not is_alive(int((tmp_path / "pid").read_text())), "the child's end")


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


async def test_a_child_is_not_alive_once_it_has_ended_even_if_the_loop_has_not_heard_of_it(tmp_path):
    child = ChildProcess.start(["sleep", "300"], tmp_path, os.environ, subprocess.DEVNULL)
    assert child.is_alive

    os.kill(child.pid, 9)
    # This blocks the loop.
    wait_for(lambda: not psutil.pid_exists(child.pid), "its end")

    assert (child.is_alive, child.exited.done()) == (False, False)
    assert await child.exited == -9
