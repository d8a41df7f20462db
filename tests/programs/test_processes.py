"""The processes and sockets of a run, and the Python that it runs in."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from engine.model.errors import StackdeckError
from engine.programs.python.interpreter import find_interpreter
from engine.programs.python.runner import PythonRunner
from engine.programs.python.warm_parent import WarmParent
from engine.programs.runner import Program
from tests.support.cluster import wait_for
from tests.support.processes import is_alive
from tests.support.python_sdks import make_venv

FAMILY = """
import os, subprocess
helper = subprocess.Popen(["sleep", "9999"])
print(os.getppid(), os.getpid(), helper.pid)
"""


def family(line):
    return [int(word) for word in line.split()]


@pytest.mark.parametrize(
    "event", ["nothing", "the spare dies", "a late spare dies", "the parent dies", "an update", "a close"]
)
def test_the_child_that_is_forked_ahead_runs_the_next_preview_or_is_replaced(harness, event, monkeypatch):
    async def fork_and_reply_late(*arguments, fork=WarmParent.fork, **options):
        pid = await fork(*arguments, **options)
        await asyncio.sleep(0.5)
        return pid

    if "late" in event:
        monkeypatch.setattr(WarmParent, "fork", fork_and_reply_late)
    harness.runner, program = (
        PythonRunner(),
        "import os\nprint(os.getppid(), os.getpid(), pulumi.runtime.is_dry_run())",
    )

    async def spare_of(parent, last):
        while not (found := [each.pid for each in psutil.Process(parent).children() if each.pid != last]):
            await asyncio.sleep(0.01)
        return found[0]

    try:
        harness.loop.run(harness.runner.warm_up(harness.program))
        harness.run(program)
        parent, last = family(harness.run().printed[0].removesuffix("True"))
        spare = harness.loop.run(spare_of(parent, last))
        if event.endswith("dies"):
            os.kill(victim := spare if "spare" in event else parent, signal.SIGKILL)
            wait_for(lambda: not is_alive(victim), "it to end")
        elif event == "a close":
            harness.loop.run(harness.runner.close())

        _, child, is_preview = harness.run(preview=event != "an update").printed[0].split()
    finally:
        harness.loop.run(harness.runner.close())

    assert (int(child) == spare, is_preview) == (event == "nothing", str(event != "an update"))
    wait_for(lambda: not any(map(is_alive, [parent, spare])), "the processes to end")


def test_what_a_program_starts_ends_with_it(harness):
    parent, *own = family(harness.run(FAMILY).printed[0])
    wait_for(lambda: not any(map(is_alive, own)), "the program's processes to end")
    assert is_alive(parent)

    harness.loop.run(harness.runner.close())

    assert not is_alive(parent)


def test_the_wait_for_a_busy_parent_does_not_count_as_the_programs_idle_time(harness, monkeypatch):
    parent = family(harness.run(FAMILY).printed[0])[0]
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "3")
    os.kill(parent, signal.SIGSTOP)
    harness.loop.get_loop().call_later(3.5, os.kill, parent, signal.SIGCONT)

    assert harness.run("pulumi.export('n', 1)").exports == {"n": 1}


def test_cancelling_ends_the_program_and_keeps_the_runner_warm(harness, recorded):
    harness.write("__main__.py", FAMILY + "while True: pass")

    async def cancel_once_it_spins():
        running = asyncio.ensure_future(harness.start(recorded))
        while not recorded.printed:
            await asyncio.wait([running], timeout=0.01)
        running.cancel()
        await asyncio.wait([running])

    harness.loop.run(cancel_once_it_spins())

    parent, *own = family(recorded.printed[0])
    wait_for(lambda: not any(map(is_alive, own)), "the program's processes to end")
    assert family(harness.run(FAMILY).printed[0])[0] == parent


def test_a_run_may_be_cancelled_at_any_moment(harness, recorded):
    harness.run("pulumi.export('n', 1)")
    descriptors = psutil.Process().num_fds()

    async def cancel_ever_later():
        for step in range(25):
            running = asyncio.ensure_future(harness.start(recorded))
            await asyncio.wait([running], timeout=step**2 / 20_000)
            running.cancel()
            await asyncio.wait([running])
            assert running.cancelled() or running.result().result.clean

    harness.loop.run(cancel_ever_later())

    assert harness.run("pulumi.export('n', 2)").exports == {"n": 2}
    assert psutil.Process().num_fds() <= descriptors


def test_a_warm_parent_that_dies_is_replaced(harness):
    recorded = harness.attempt(FAMILY + "os.kill(os.getppid(), 9)\nwhile True: pass")

    assert "ended unexpectedly" in recorded.errors[0].message
    wait_for(lambda: not any(map(is_alive, family(recorded.printed[0]))), "the program's processes to end")
    assert harness.run("print('again')").printed == ["again"]


def test_a_program_stuck_in_c_does_not_outlive_a_killed_engine(tmp_path):
    # A sum of integers never lets another thread of its process run.
    (tmp_path / "__main__.py").write_text(FAMILY + "sum(range(10**15))")
    engine = """
import asyncio, pathlib, sys
from tests.programs.conftest import ProgramHarness, RecordingRegistrar, PythonRunner
recorded = RecordingRegistrar()
recorded.report = lambda diagnostic: print(diagnostic.message, flush=True)
asyncio.run(ProgramHarness(pathlib.Path(sys.argv[1]), None, PythonRunner()).start(recorded))
"""
    command, checkout = [sys.executable, "-c", engine, tmp_path], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE) as process:
        pids = family(process.stdout.readline())
        process.kill()
    try:
        assert len(pids) == 3
        wait_for(lambda: not any(map(is_alive, pids)), "the program's processes to end")
    finally:
        for pid in pids:
            if is_alive(pid):
                os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("stock", ["0", "1"])
def test_no_socket_is_open_to_other_users(harness, monkeypatch, stock):
    monkeypatch.setenv("STACKDECK_STOCK_SDK", stock)
    program = """
    import os, psutil
    def look(args):
        child = psutil.Process()
        for process in child, child.parent(), child.parent().parent():
            for each in process.net_connections("unix"):
                if "/stackdeck-" in each.laddr:
                    print(each.laddr, oct(os.stat(os.path.dirname(each.laddr)).st_mode))
        pulumi.log.warn(repr(child.net_connections("inet") + child.parent().net_connections("inet")))
    pulumi.ComponentResource("a:b:C", "c", opts=pulumi.ResourceOptions(transforms=[look]))
    """

    recorded = harness.run(program)

    sockets = dict(line.split() for line in recorded.printed)
    assert {Path(path).name for path in sockets} == (
        {"callbacks", "monitor"} if stock == "1" else {"callbacks"}
    )
    assert set(sockets.values()) == {"0o40700"}
    assert [each.message for each in recorded.diagnostics if each.severity == "warning"] == ["[]"]
    assert not any(Path(path).parent.exists() for path in sockets)


def test_a_long_temporary_path_still_leaves_room_for_a_socket(harness, monkeypatch, tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setenv("STACKDECK_STOCK_SDK", "1")

    assert harness.run("pulumi.export('n', 1)").exports == {"n": 1}


def test_a_project_runs_in_its_own_environment_and_sees_what_is_installed_later(harness):
    packages = make_venv(harness.folder / "venv")
    (packages / "noisy.pth").write_text("import os; os.write(1, b'a banner without a line end')")
    program = "import shutil, sys, only_here\nprint(sys.prefix)\nprint(shutil.which('python'))"
    assert str(harness.folder / "venv/bin/python") in harness.error(program).hint

    (harness.folder / "library").mkdir()
    (harness.folder / "library/only_here.py").touch()
    (packages / "editable.pth").write_text(str(harness.folder / "library"))
    recorded = harness.run(program)

    assert recorded.printed == [str(harness.folder / "venv"), str(harness.folder / "venv/bin/python")]
    assert recorded.result.sources.keys() == {"__main__.py", "library/only_here.py"}


def test_an_environment_that_cannot_run_the_program_is_named(harness):
    make_venv(harness.folder / "venv", sdk=None)
    with pytest.raises(StackdeckError, match=r"the Pulumi SDK can't be loaded in .*venv/bin/python"):
        harness.attempt("")

    python = harness.folder / "venv/bin/python"
    python.unlink()
    with pytest.raises(StackdeckError, match="venv has no working bin/python"):
        harness.attempt("")

    python.touch()
    with pytest.raises(StackdeckError, match=r"can't run .*venv/bin/python: Permission denied"):
        harness.attempt("")


def interpreter(root, **options):
    return find_interpreter(Program("shop", root, root, "python", options))


def test_the_environment_that_the_project_names_is_found(tmp_path, monkeypatch):
    root = tmp_path / "infra"
    for name in "infra/venv", "infra/env", ".venv", "poetic":
        (tmp_path / name / "bin").mkdir(parents=True)
        (tmp_path / name / "bin/python").touch()
    (tmp_path / "uv.lock").touch()
    (tmp_path / "poetry").write_text(f"#!/bin/sh\necho {tmp_path}/poetic/bin/python\n")
    (tmp_path / "poetry").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert interpreter(root) == root / "venv/bin/python"
    assert interpreter(root, virtualenv="env") == root / "env/bin/python"
    assert interpreter(root, toolchain="uv") == tmp_path / ".venv/bin/python"
    assert interpreter(root, toolchain="poetry") == tmp_path / "poetic/bin/python"
    assert interpreter(tmp_path / "poetic") == Path(sys.executable)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"virtualenv": "env"}, 'the virtual environment "env" that Pulumi.yaml asks for'),
        ({"toolchain": "poetry"}, "poetry, which is not on PATH"),
        ({"toolchain": "conda"}, 'the toolchain "conda" is not supported'),
        ({"linter": "ruff"}, 'the runtime option "linter"'),
        ({"typechecker": "pytype"}, 'the typechecker "pytype"'),
    ],
)
def test_an_environment_that_is_not_there_is_never_swapped_for_another(tmp_path, monkeypatch, options, words):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(StackdeckError, match=words):
        interpreter(tmp_path, **options)
