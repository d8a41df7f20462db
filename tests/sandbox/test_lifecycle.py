"""Each start takes seconds, so a test that needs its own sandbox follows it through several events."""

import os
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest

from engine.model.errors import StackdeckError
from engine.sandbox import Sandbox, SandboxStatus
from engine.sandbox.processes import PROGRAMS, SUPERVISOR, ProcessId, RunRecord
from tests.support.cluster import Cluster, wait_for

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def home(tmp_path):
    return tmp_path / ("a home, with spaces and a name too long for a socket " + "x" * 80)


@pytest.fixture
def own(home, tools_folder):
    sandbox = Sandbox(home)
    yield sandbox
    sandbox.stop()


def processes_of(sandbox):
    return [ProcessId.of(pid) for pid in sandbox.status().pids.values()]


def survivors(processes):
    return [process for process in processes if process.find()]


def cluster_uid(sandbox):
    return Cluster(sandbox.kubeconfig).get("/api/v1/namespaces/kube-system")["metadata"]["uid"]


def run_pod(sandbox, name):
    cluster = Cluster(sandbox.kubeconfig)
    cluster.create(PODS, {"metadata": {"name": name}, "spec": {"containers": [{"name": "c", "image": "c"}]}})
    wait_for(lambda: cluster.get(f"{PODS}/{name}")["status"]["phase"] == "Running", f"{name} to run")


def replace_programs(folder, monkeypatch, script):
    folder.mkdir()
    for name in PROGRAMS:
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("STACKDECK_TOOLS", str(folder))


def test_a_cluster_survives_a_stop_and_a_killed_supervisor_but_not_a_reset(own, home):
    with ThreadPoolExecutor(2) as threads:
        started = list(threads.map(lambda _: Sandbox(home).start(tied=True), range(2)))
    assert sorted(started) == [False, True]
    uid, server, first_run = cluster_uid(own), own.status().server, processes_of(own)
    run_pod(own, "old")
    (own.state_folder / "stack.json").touch()

    assert own.stop()
    assert not survivors(first_run)
    assert own.status() == SandboxStatus(running=False)
    assert not own.stop()

    assert own.start(tied=True)
    assert (cluster_uid(own), own.status().server) == (uid, server)
    run_pod(own, "new")
    pods = Cluster(own.kubeconfig).items(PODS)
    assert [pod["status"]["containerStatuses"][0]["ready"] for pod in pods] == [True, True]
    assert len({pod["status"]["podIP"] for pod in pods}) == 2

    second_run = processes_of(own)
    os.kill(own.status().pids[SUPERVISOR], signal.SIGKILL)
    wait_for(lambda: not own.status().running, "the supervisor to die")
    assert len(survivors(second_run)) == 3
    assert own.start(tied=True)
    assert not survivors(second_run)
    assert (cluster_uid(own), own.status().server) == (uid, server)

    third_run = processes_of(own)
    own.reset()
    assert not survivors(third_run)
    assert not own.state_folder.exists()

    with socket.create_server(("127.0.0.1", urlsplit(server).port)):
        own.start(tied=True)
    assert own.status().server != server
    assert cluster_uid(own) != uid


def test_the_rest_stops_when_one_program_dies(own):
    stages = []
    own.start(lambda label, done, total: stages.append(label), tied=True)
    assert "Starting the API server" in stages
    processes = processes_of(own)

    os.kill(own.status().pids["etcd"], signal.SIGKILL)

    wait_for(lambda: not survivors(processes), "the other processes to end")
    assert "etcd got signal 9" in (own.log_folder / "supervisor.log").read_text()


def test_a_tied_sandbox_ignores_its_starters_environment_and_ends_with_it(own, home, tmp_path):
    (tmp_path / "orjson.py").write_text("raise SystemExit('imported from the current directory')")
    script = (
        "import pathlib, sys; from engine.sandbox import Sandbox;"
        "print(Sandbox(pathlib.Path(sys.argv[1])).start(tied=True), flush=True); input()"
    )
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        surroundings = {
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], address),
            "HOME": str(tmp_path / "user"),
            "ETCD_NAME": "conflicts-with-the-flag",
            "PULUMI_CONFIG_PASSPHRASE": "hunter2",
        }
        with subprocess.Popen(
            [sys.executable, "-P", "-c", script, home],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=tmp_path,
            env={**os.environ, **surroundings},
        ) as starter:
            assert starter.stdout.readline() == b"True\n"
            processes = processes_of(own)
            assert {os.getsid(process.pid) for process in processes} == {own.status().pids[SUPERVISOR]}
            assert not any("hunter2" in process.find().environ().values() for process in processes)
            starter.kill()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()

    wait_for(lambda: not survivors(processes), "the sandbox to follow its starter")
    assert not (tmp_path / "user").exists()


def test_a_failed_start_shows_the_end_of_the_log(own, tmp_path, monkeypatch):
    replace_programs(tmp_path / "bin", monkeypatch, "seq 1000 1100; echo the disk is on fire >&2; exit 3")

    with pytest.raises(StackdeckError, match=r"(?s)etcd exited with code 3.*the disk is on fire") as caught:
        own.start(tied=True)

    assert "1000" not in str(caught.value)
    assert str(own.log_folder / "etcd.log") in caught.value.diagnostic.hint
    assert not own.stop()


def test_an_interrupted_start_leaves_nothing_running(own, home, tmp_path, monkeypatch):
    replace_programs(tmp_path / "bin", monkeypatch, "exec sleep 60")
    processes = []

    def press_ctrl_c(label, done, total):
        processes.extend(RunRecord.read(home / "sandbox" / "run.json").processes.values())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        own.start(press_ctrl_c, tied=True)

    assert len(processes) == 2
    assert not survivors(processes)


def test_a_process_that_reuses_a_recorded_pid_is_left_alone(own, home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        earlier = ProcessId(bystander.pid, ProcessId.of(os.getppid()).started)
        record = RunRecord(20000, dict.fromkeys([SUPERVISOR, *PROGRAMS], earlier), ready=True)
        record.write(home / "sandbox" / "run.json")

        assert not own.status().running
        assert not own.stop()
        assert bystander.poll() is None


def test_a_sandbox_that_never_ran_is_stopped_and_leaves_no_files(own, home):
    own.reset()

    assert (own.status().running, own.stop(), home.exists()) == (False, False, False)


def test_a_home_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(StackdeckError, match="can't use the sandbox in"):
        Sandbox(tmp_path / "file").start()


def test_only_its_owner_can_reach_the_sandbox(sandbox):
    status = sandbox.status()
    listening = [
        f"https://{connection.laddr.ip}:{connection.laddr.port}"
        for pid in status.pids.values()
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]

    assert listening == [status.server]
    assert status.server.startswith("https://127.0.0.1:")
    assert stat.S_IMODE(sandbox.kubeconfig.stat().st_mode) == 0o600
    assert stat.S_IMODE(sandbox.kubeconfig.parent.stat().st_mode) == 0o700


def test_importing_the_sandbox_loads_no_heavy_library():
    script = "import sys, engine.sandbox; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"kubernetes", "cryptography", "rattler"} & set(loaded)
