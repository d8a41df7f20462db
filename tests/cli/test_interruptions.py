"""Losing the reader or the terminal, and `kill -9`, with the real command."""

import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from tests.e2e.kubernetes.helpers import objects, write
from tests.providers.kubernetes.samples import kubeconfig, plugin
from tests.support.cluster import wait_for
from tests.support.processes import is_alive
from tests.support.projects import STACKDECK

# "slow" is ready only once the test says so.
PROGRAM = """
waits = {"name": "slow", "annotations": {"pulumi.com/waitFor": "jsonpath={.data.done}"}}
slow = ConfigMap("slow", metadata=waits)
ConfigMap("after", metadata={"name": "after"}, opts=Options(depends_on=[slow]))
"""

CRASHING = """
from tui.cli.main import main
from tui.screens.main import MainScreen

def crash(self, event):
    password = "hunter" + "22"
    raise ValueError("planted")

MainScreen._paste = crash
main()
"""


def release_slow(shop, cluster):
    cluster.patch(shop.path("configmaps", "slow"), {"data": {"done": "yes"}})


def assert_stopped_after_slow(shop, cluster):
    [slow] = (record for record in shop.stack.snapshot().records if record.urn.name == "slow")
    assert (slow.init_errors, slow.outputs["data"]) == ((), {"done": "yes"})
    assert objects(shop, cluster).keys() == {"slow"}
    assert (shop.stack.holders(), len(shop.stack.history())) == ([], 1)


def start_update(terminal, front_end):
    if front_end == "cli":
        opened = terminal("up", "--yes")
    else:
        opened = terminal()
        opened.see("3 to create")
        opened.process.send("u")
        opened.see("Update shop / dev?")
        opened.process.send("y")
    opened.see("waiting for .data.done")
    return opened


@pytest.mark.parametrize("front_end", ["cli", "workbench"])
def test_a_closed_terminal_lets_the_running_step_end_however_often_it_hangs_up(
    shop, cluster, terminal, front_end
):
    write(shop, PROGRAM)
    opened = start_update(terminal, front_end)
    process = psutil.Process(opened.process.pid)

    process.send_signal(signal.SIGHUP)
    opened.see("Stopping: running steps will end")
    process.send_signal(signal.SIGHUP)
    opened.process.ptyproc.fileobj.close()
    process.send_signal(signal.SIGTERM)
    release_slow(shop, cluster)

    wait_for(lambda: not is_alive(process), "its end", 90)
    assert_stopped_after_slow(shop, cluster)


def test_a_workbench_whose_terminal_goes_without_a_signal_ends(offline_shop, terminal):
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        opened = terminal()
    finally:
        signal.signal(signal.SIGHUP, previous)
    opened.see("planned in")

    opened.process.ptyproc.fileobj.close()

    wait_for(lambda: not is_alive(opened.process.pid), "its end", 90)


def test_a_crash_of_the_workbench_lets_the_running_step_end_and_prints_no_variable(shop, cluster, terminal):
    write(shop, PROGRAM)
    opened = start_update(partial(terminal, command=[sys.executable, "-P", "-c", CRASHING]), "workbench")

    opened.process.send("\x1b[200~pasted\x1b[201~")
    opened.see("Stopping: running steps will end")
    release_slow(shop, cluster)

    assert opened.status() == 1
    assert "ValueError: planted" in opened.text
    assert "hunter22" not in opened.text
    assert_stopped_after_slow(shop, cluster)


def test_under_nohup_an_update_outlasts_a_hangup_and_its_reader(shop, cluster):
    write(shop, PROGRAM)
    with subprocess.Popen(
        ["nohup", *STACKDECK, "up", "--yes", "-f"],
        cwd=shop.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as up:
        assert any(b"waiting for .data.done" in line for line in up.stdout)
        up.stdout.close()
        up.send_signal(signal.SIGHUP)
        release_slow(shop, cluster)

    assert up.returncode == 0
    assert objects(shop, cluster).keys() == {"slow", "after"}


def test_a_reader_that_stalls_does_not_hold_up_an_update(offline_shop):
    offline_shop.write('for _ in range(200):\n    print("x" * 900)\npulumi.export("done", True)')
    with subprocess.Popen(
        [*STACKDECK, "up", "--yes", "-f"],
        cwd=offline_shop.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as up:
        wait_for(offline_shop.stack.history, "the update's end", 90)
        assert up.stdout.read().count(b"x" * 900) == 200
    assert up.returncode == 0


async def test_a_listener_that_raises_fails_no_step(shop, cluster):
    def listener(event):
        raise BrokenPipeError

    write(shop, 'ConfigMap("a", metadata={"name": "a"})')
    report = await shop.stack.apply(await shop.preview(), listener)

    assert report.update.succeeded
    assert objects(shop, cluster).keys() == {"a"}


def test_a_suspended_workbench_comes_back_and_a_stray_sigcont_does_not_keep_it_from_ending(
    offline_shop, terminal
):
    opened = terminal()
    opened.see("planned in")
    process = psutil.Process(opened.process.pid)

    process.send_signal(signal.SIGTSTP)
    opened.process.expect_exact("\x1b[?1049l")
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED, "its suspension")
    process.send_signal(signal.SIGCONT)
    opened.process.expect_exact("\x1b[?2004h")
    opened.process.send("5")
    opened.see("The stack has no config")
    process.send_signal(signal.SIGCONT)
    opened.process.send("q")

    assert opened.status() == 0


@pytest.mark.parametrize(("arguments", "key"), [(["preview"], "\x03"), ([], "q")])
def test_a_device_code_shows_and_the_user_can_leave_while_its_plugin_waits(
    offline_shop, terminal, tmp_path, monkeypatch, arguments, key
):
    user = plugin(tmp_path, f"echo $$ > {tmp_path}/pid; echo 'Enter the code WXYZ' >&2; sleep 300")
    (tmp_path / "config").write_text(kubeconfig({"server": "https://127.0.0.1:1"}, user))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    write(offline_shop, 'ConfigMap("a")')
    opened = terminal(*arguments)
    opened.see("login: Enter the code WXYZ")

    opened.process.send(key)

    opened.status()
    wait_for(lambda: not is_alive(int((tmp_path / "pid").read_text())), "the plugin's end")


@pytest.mark.parametrize("keys", ["u", "\ru"], ids=["in the grid", "in a stack of the grid"])
def test_a_hangup_lets_a_running_step_end_with_the_grid_open(shop, cluster, terminal, keys):
    write(shop, PROGRAM)
    opened = terminal("--cwd", str(shop.folder.parent))
    opened.see("1 project")
    opened.process.send(keys)
    opened.see("details     message")
    opened.process.send("y")
    opened.see("waiting for .data.done")

    opened.process.kill(signal.SIGHUP)
    opened.see("Stopping: running steps will end")
    release_slow(shop, cluster)

    opened.status()
    assert_stopped_after_slow(shop, cluster)
