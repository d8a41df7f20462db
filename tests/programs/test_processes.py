"""The processes and sockets of a run, and the Python that it runs in."""

import asyncio
import os
import signal
import site
import subprocess
import sys
import venv
from pathlib import Path

import psutil
import pytest

from engine.model.errors import StackdeckError
from engine.programs.python.interpreter import find_interpreter
from engine.programs.runner import Program
from tests.support.cluster import wait_for
from tests.support.processes import is_alive

FAMILY = """
import os, subprocess
helper = subprocess.Popen(["sleep", "9999"])
print(os.getppid(), os.getpid(), helper.pid)
"""


def family(line):
    return [int(word) for word in line.split()]


def make_venv(folder, *, sdk=True):
    """Gives its site-packages. The SDK is borrowed, so nothing is installed."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    if sdk:
        (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return packages


def test_what_a_program_starts_ends_with_it(bench):
    parent, *own = family(bench.run(FAMILY).printed[0])
    wait_for(lambda: not any(map(is_alive, own)), "the program's processes to end")
    assert is_alive(parent)

    bench.loop.run(bench.runner.close())

    assert not is_alive(parent)


def test_the_wait_for_a_busy_parent_does_not_count_as_the_programs_silence(bench, monkeypatch):
    parent = family(bench.run(FAMILY).printed[0])[0]
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "3")
    os.kill(parent, signal.SIGSTOP)
    bench.loop.get_loop().call_later(3.5, os.kill, parent, signal.SIGCONT)

    assert bench.run("pulumi.export('n', 1)").exports == {"n": 1}


def test_cancelling_ends_the_program_and_keeps_the_runner_warm(bench, notes):
    bench.write("__main__.py", FAMILY + "while True: pass")

    async def cancel_once_it_spins():
        running = asyncio.ensure_future(bench.start(notes))
        while not notes.printed:
            await asyncio.wait([running], timeout=0.01)
        running.cancel()
        await asyncio.wait([running])

    bench.loop.run(cancel_once_it_spins())

    parent, *own = family(notes.printed[0])
    wait_for(lambda: not any(map(is_alive, own)), "the program's processes to end")
    assert family(bench.run(FAMILY).printed[0])[0] == parent


def test_a_run_may_be_cancelled_at_any_moment(bench, notes):
    bench.run("pulumi.export('n', 1)")
    descriptors = psutil.Process().num_fds()

    async def cancel_ever_later():
        for step in range(25):
            running = asyncio.ensure_future(bench.start(notes))
            await asyncio.wait([running], timeout=step**2 / 20_000)
            running.cancel()
            await asyncio.wait([running])
            assert running.cancelled() or running.result().ending.clean

    bench.loop.run(cancel_ever_later())

    assert bench.run("pulumi.export('n', 2)").exports == {"n": 2}
    assert psutil.Process().num_fds() <= descriptors


def test_a_warm_parent_that_dies_is_replaced(bench):
    notes = bench.attempt(FAMILY + "os.kill(os.getppid(), 9)\nwhile True: pass")

    assert "ended unexpectedly" in notes.errors[0].message
    wait_for(lambda: not any(map(is_alive, family(notes.printed[0]))), "the program's processes to end")
    assert bench.run("print('again')").printed == ["again"]


def test_a_program_stuck_in_c_does_not_outlive_a_killed_engine(tmp_path):
    # A sum of integers never lets another thread of its process run.
    (tmp_path / "__main__.py").write_text(FAMILY + "sum(range(10**15))")
    engine = """
import asyncio, pathlib, sys
from tests.programs.conftest import Bench, Notes, PythonRunner
notes = Notes()
notes.report = lambda diagnostic: print(diagnostic.message, flush=True)
asyncio.run(Bench(pathlib.Path(sys.argv[1]), None, PythonRunner()).start(notes))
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
def test_no_socket_is_open_to_other_users(bench, monkeypatch, stock):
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

    notes = bench.run(program)

    sockets = dict(line.split() for line in notes.printed)
    assert {Path(path).name for path in sockets} == (
        {"callbacks", "monitor"} if stock == "1" else {"callbacks"}
    )
    assert set(sockets.values()) == {"0o40700"}
    assert [each.message for each in notes.diagnostics if each.severity == "warning"] == ["[]"]
    assert not any(Path(path).parent.exists() for path in sockets)


def test_a_long_temporary_path_still_leaves_room_for_a_socket(bench, monkeypatch, tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setenv("STACKDECK_STOCK_SDK", "1")

    assert bench.run("pulumi.export('n', 1)").exports == {"n": 1}


def test_a_project_runs_in_its_own_environment_and_sees_what_is_installed_later(bench):
    packages = make_venv(bench.folder / "venv")
    (packages / "noisy.pth").write_text("import os; os.write(1, b'a banner without a line end')")
    program = "import shutil, sys, only_here\nprint(sys.prefix)\nprint(shutil.which('python'))"
    assert str(bench.folder / "venv/bin/python") in bench.error(program).hint

    (bench.folder / "library").mkdir()
    (bench.folder / "library/only_here.py").touch()
    (packages / "editable.pth").write_text(str(bench.folder / "library"))
    notes = bench.run(program)

    assert notes.printed == [str(bench.folder / "venv"), str(bench.folder / "venv/bin/python")]
    assert notes.ending.sources.keys() == {"__main__.py", "library/only_here.py"}


def test_an_sdk_of_another_version_gets_the_stock_path(bench):
    packages = make_venv(bench.folder / ".venv")
    (packages / "pulumi-3.999.0.dist-info").mkdir()
    (packages / "pulumi-3.999.0.dist-info/METADATA").write_text("Name: pulumi\nVersion: 3.999.0\n")

    notes = bench.run("print(type(pulumi.runtime.settings.get_monitor().RegisterResource).__module__)")

    assert notes.printed == ["grpc._channel"]


def test_an_environment_that_cannot_run_the_program_is_named(bench):
    make_venv(bench.folder / "venv", sdk=False)
    with pytest.raises(StackdeckError, match=r"the Pulumi SDK can't be loaded in .*venv/bin/python"):
        bench.attempt("")

    python = bench.folder / "venv/bin/python"
    python.unlink()
    with pytest.raises(StackdeckError, match="venv has no working bin/python"):
        bench.attempt("")

    python.touch()
    with pytest.raises(StackdeckError, match=r"can't run .*venv/bin/python: Permission denied"):
        bench.attempt("")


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
        ({"typechecker": "mypy"}, 'the runtime option "typechecker"'),
    ],
)
def test_an_environment_that_is_not_there_is_never_swapped_for_another(tmp_path, monkeypatch, options, words):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(StackdeckError, match=words):
        interpreter(tmp_path, **options)
