"""Jobs over real SSH, and on this machine."""

import asyncio
import os
import socket
import subprocess

import psutil
import pytest

from engine.model.errors import StackdeckError
from engine.providers.hosts.target import make_target
from engine.providers.hosts.transport.errors import (
    ConnectError,
    CutOffError,
    EscalationError,
    HostKeyError,
    HostUnreachableError,
    LoginError,
)
from engine.providers.hosts.transport.job import Job
from engine.providers.hosts.transport.pool import Connections
from tests.support.processes import command_of, is_alive
from tests.support.sshd import USER, make_key, program

AWKWARD = [
    "$(touch owned)",
    "`touch owned`",
    "a b; touch owned",
    'it\'s "so"',
    "*",
    "-n",
    "",
    "two\nlines\n",
    "\\",
    "é",
]


@pytest.fixture
async def connections(tmp_path):
    yield (pool := Connections(tmp_path))
    pool.close()


@pytest.fixture
def server(servers):
    return servers()


def target(server, **options):
    options = {key.replace("_", "-"): value for key, value in options.items()}
    return make_target("web", "", {"ssh": server.options | options})


@pytest.mark.parametrize("transport", ["ssh", "local"])
async def test_values_arrive_as_they_are(connections, server, tmp_path, transport):
    where = target(server) if transport == "ssh" else make_target("localhost", "localhost", {})
    (folder := tmp_path / "$(touch owned)").mkdir()
    environment = {f"V{at}": each for at, each in enumerate(AWKWARD)}
    script = (
        "printf '%s\\0' \"$@\" " + " ".join(f'"${name}"' for name in environment) + ' "$PWD"\ncat; exit 3'
    )
    data = os.urandom(3_000_000)

    ran = await connections.run(where, Job(script, AWKWARD, environment, data, str(folder)))

    assert ran.stdout == "".join(f"{each}\0" for each in [*AWKWARD, *AWKWARD, folder]).encode() + data
    assert (ran.status, ran.stderr, list(tmp_path.rglob("owned"))) == (3, b"", [])


async def test_what_is_printed_before_the_shell_starts_is_dropped(connections, server):
    server.command("greet", '#!/bin/sh\nseq 20000; printf Welcome; echo Hello >&2; shift; exec "$@"')
    where = target(server, run_as="app", run_as_command=[str(server.home / "bin/greet")])
    ran = await connections.run(where, Job("echo 'stackdeck: ready'; printf own"))
    assert (ran.stdout, ran.merged) == (b"stackdeck: ready\nown",) * 2


async def test_many_jobs_share_one_connection_and_a_dead_one_is_replaced(connections, server):
    jobs = (connections.run(target(server), Job('sleep 0.05; echo "$1"', [str(n)])) for n in range(40))
    assert [ran.output for ran in await asyncio.gather(*jobs)] == [f"{n}\n" for n in range(40)]
    assert server.logins == 1

    server.cut()
    assert (await connections.run(target(server), Job("kill -9 $$"))).status == 137
    assert server.logins == 2


@pytest.mark.parametrize("most", [1, 3])
async def test_jobs_wait_for_a_server_that_allows_few_channels_and_each_runs_once(connections, servers, most):
    server = servers(started=False).start(MaxSessions=most)
    jobs = (
        connections.run(target(server), Job('echo "$1" >> calls; sleep 0.05', [str(n)])) for n in range(20)
    )

    assert {ran.status for ran in await asyncio.gather(*jobs)} == {0}
    assert (sorted(map(int, server.calls())), server.logins) == (list(range(20)), 1)


async def test_a_server_that_allows_no_channel_is_an_error(connections, servers):
    with pytest.raises(ConnectError, match="can't start a command on web: open failed"):
        await connections.run(target(servers(started=False).start(MaxSessions=0)), Job("true"))


async def test_lines_come_as_they_are_printed_and_a_cut_is_told_from_a_failure(connections, server):
    lines = []

    def listener(line, is_error):
        lines.append((line, is_error))
        server.cut()

    with pytest.raises(CutOffError, match="connection to web was lost"):
        await connections.run(target(server), Job("printf '1%%\\r2%%\\n' >&2; sleep 600"), listener)
    assert lines == [("2%", True)]


@pytest.mark.parametrize("transport", ["ssh", "local"])
async def test_a_cancelled_job_is_stopped(connections, server, transport):
    if transport == "ssh" and os.geteuid():
        pytest.skip("sshd passes no signal to a forced command")
    where = target(server) if transport == "ssh" else make_target("localhost", "localhost", {})
    received = asyncio.Queue()
    job = asyncio.ensure_future(
        connections.run(
            where, Job("sleep 600 & echo $!; wait"), lambda line, _: received.put_nowait(int(line))
        )
    )
    pid = await received.get()
    job.cancel()
    await asyncio.wait([job])
    async with asyncio.timeout(30):
        while is_alive(pid):
            await asyncio.sleep(0.02)


async def test_a_host_that_is_down_or_silent_and_a_refused_login(connections, servers, tmp_path):
    server = servers(started=False)
    with pytest.raises(
        HostUnreachableError, match=f"can't reach web at 127.0.0.1 port {server.port}: Connection refused"
    ):
        await connections.to(target(server))
    with (
        socket.create_server(("127.0.0.1", 0)) as mute,
        pytest.raises(HostUnreachableError, match="timed out"),
    ):
        await connections.to(target(server, port=mute.getsockname()[1], connect_timeout=0.2))

    waits = []
    await connections.wait_for(target(server), 60, lambda status: waits.append(status) or server.start())
    assert len(waits) == 1

    make_key(tmp_path / "other")
    with pytest.raises(LoginError, match=f"web refused the login as {USER}"):
        await connections.to(target(server, private_key="other"))
    with pytest.raises(StackdeckError, match="missing: No such file"):
        await connections.to(target(server, private_key="missing"))


async def test_a_host_key_is_verified_pinned_on_request_and_refused_once_changed(connections, server, home):
    with pytest.raises(HostKeyError, match=r"is not known\. Its fingerprint is SHA256:"):
        await connections.to(target(server, host_key=None))
    assert not (home / ".ssh").exists()

    await connections.to(target(server, host_key=None, host_key_check="accept-new"))
    assert (home / ".ssh/known_hosts").read_text() == f"[127.0.0.1]:{server.port} {server.host_key}\n"
    subprocess.run(
        [program("ssh-keygen"), "-H", "-f", home / ".ssh/known_hosts"], check=True, capture_output=True
    )
    await connections.to(target(server, host_key=None))

    first = server.host_key
    server.stop()
    server.new_host_key()
    server.start()
    connections.close()
    for check in True, "accept-new":
        with pytest.raises(HostKeyError, match="has changed"):
            await connections.to(target(server, host_key=None, host_key_check=check))
    with pytest.raises(HostKeyError, match="doesn't have the key that its option host-key gives"):
        await connections.to(target(server, host_key=first, host_key_check=False))
    await connections.to(target(server))
    await connections.to(target(server, host_key=None, host_key_check=False))


@pytest.mark.parametrize(("checking", "takes_changed_key"), [("accept-new", False), ("no", True)])
async def test_strict_host_key_checking_is_obeyed(connections, server, home, checking, takes_changed_key):
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text(
        "Host other\n StrictHostKeyChecking yes\n"
        f"Host *\n StrictHostKeyChecking={checking}\n HashKnownHosts yes\n UserKnownHostsFile ~/.ssh/hosts_%p\n"
    )
    for overriding in {"host_key_check": True}, {"load_config": False}:
        with pytest.raises(HostKeyError, match="is not known"):
            await connections.to(target(server, host_key=None, **overriding))

    await connections.to(target(server, host_key=None))
    known = home / f".ssh/hosts_{server.port}"
    assert "127.0.0.1" not in known.read_text()
    found = subprocess.check_output([program("ssh-keygen"), "-F", f"[127.0.0.1]:{server.port}", "-f", known])
    assert server.host_key.encode() in found

    server.stop()
    server.new_host_key()
    server.start()
    connections.close()
    with pytest.raises(HostKeyError, match="has changed"):
        await connections.to(target(server, host_key=None, password="hunter2" if takes_changed_key else None))
    if takes_changed_key:
        await connections.to(target(server, host_key=None))


async def test_a_config_that_keeps_no_host_keys(connections, server, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n")

    assert (await connections.run(target(server, host_key=None), Job("true"))).status == 0
    assert not (home / ".ssh/known_hosts").exists()


async def test_sudo_gets_the_password_for_the_login_if_there_is_no_other(connections, server):
    (server.home / "sudo-password").write_text("open sesame")
    job = Job("whoami", run_as="app")

    assert (await connections.run(target(server, password="open sesame"), job)).output == "app\n"
    assert (
        await connections.run(target(server, password="no", sudo_password="open sesame"), job)
    ).status == 0
    with pytest.raises(EscalationError, match="refused the login password"):
        await connections.run(target(server, password="wrong"), job)


async def test_the_users_config_agent_and_jump_host(connections, servers, home, tmp_path, monkeypatch):
    jump, inner = servers(), servers()
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text(
        f"Host inner\n Port {inner.port}\n ProxyJump gate\nHost gate\n Port {jump.port}\n"
        f"Host *\n HostName 127.0.0.1\n User {USER}\n"
    )
    known = home / ".ssh/known_hosts"
    known.write_text(f"not a line\n[127.0.0.1]:{inner.port} {inner.host_key}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
    where = make_target("inner", "inner", {})
    with subprocess.Popen([program("ssh-agent"), "-D", "-a", "agent"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run([program("ssh-add"), "-q", jump.client_key], check=True)
            with pytest.raises(HostKeyError, match="host key of the jump host gate is not known"):
                await connections.to(where)
            known.write_text(f"{known.read_text()}[127.0.0.1]:{jump.port} {jump.host_key}\n")

            assert (await connections.run(where, Job("pwd"))).output == f"{inner.home}\n"
        finally:
            agent.terminate()
    assert (jump.logins, inner.logins) == (1, 1)


async def test_sudo_gets_its_password_and_nothing_else_sees_a_secret(connections, server):
    (server.home / "sudo-password").write_text("open sesame")
    seen = []

    def look(line, _):
        seen.extend([line, *map(command_of, psutil.Process().children(recursive=True))])

    job = Job(
        'whoami; sleep 0.2; echo "$1 $KEY $(cat)" | rev',
        ["hunter1"],
        {"KEY": "hunter2"},
        b"hunter3",
        run_as="app",
    )
    ran = await connections.run(target(server, sudo_password="open sesame"), job, look)

    assert (ran.output, ran.stderr) == ("app\n3retnuh 2retnuh 1retnuh\n", b"")
    assert not [each for each in [*seen, *server.calls()] if "hunter" in each or "sesame" in each]
    with pytest.raises(EscalationError, match="refused the sudo-password"):
        await connections.run(target(server, sudo_password="wrong"), job)
    with pytest.raises(EscalationError, match="can't become app on web: sudo: a password is required"):
        await connections.run(target(server), job)
    server.calls()
    assert (await connections.run(target(server, run_as=USER), Job("true"))).status == 0
    assert server.calls() == []


@pytest.mark.parametrize(
    ("uri", "options", "words"),
    [
        ("winrm://a", {}, "the transport winrm is not supported"),
        ("a", {"prot": 22}, "the ssh option prot is not supported"),
        ("a", {"port": "22"}, "option port has an invalid value"),
        ("a", {"host-key-check": "no"}, "option host-key-check has an invalid value"),
        ("me:hunter2@a:b", {}, "'me@a:b' is neither in the inventory nor an address"),
        ("", {}, "has no address"),
    ],
)
def test_a_mistake_in_a_target_is_named(uri, options, words):
    with pytest.raises(StackdeckError, match=words):
        make_target("web", uri, {"ssh": options})
