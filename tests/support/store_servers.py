"""SeaweedFS, fake-gcs-server, Azurite and PostgreSQL on loopback, each with fake credentials."""

import base64
import os
import pwd
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from engine.support.guard import Guard
from tests.support.cluster import wait_for
from tests.support.sdks import node_environment
from tests.support.store_programs import program

AZURE_ACCOUNT, AZURE_KEY = "shopstate", base64.b64encode(b"a fake key for Azurite").decode()
POSTGRES_USER, POSTGRES_PASSWORD = "deployer", "fake/pass@word#77"
_START_SECONDS = 120
_STARTS = 3


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in listeners]


@contextmanager
def _serving(
    folder: Path,
    command: Callable[..., list],
    ready: str,
    *,
    ports: int = 1,
    env: dict | None = None,
    stop: int = signal.SIGKILL,
    **user,
) -> Iterator[int]:
    """Run `command(*ports)` until its log has `ready`, and give the first port.

    Another process may take a port before the server does. The server then exits, and is started again.
    """
    log = folder / "log"
    for _ in range(_STARTS):
        chosen = _free_ports(ports)
        with Guard.of_group() as guard, log.open("w") as output:
            process = subprocess.Popen(
                command(*chosen),
                cwd=folder,
                env={"PATH": node_environment()["PATH"], "HOME": str(folder), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **user,
            )
            guard.watch(process.pid)
            try:
                wait_for(
                    lambda process=process: process.poll() is not None or ready in log.read_text(),
                    f'"{ready}" in {log}',
                    _START_SECONDS,
                )
                if process.poll() is None:
                    yield chosen[0]
                    return
            finally:
                process.send_signal(stop)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()
                process.wait()
                guard.dismiss()
    raise AssertionError(f"the server didn't start:\n{log.read_text()}")


def seaweedfs(folder: Path):
    def command(*ports):
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        return [
            *(program("weed"), "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
            *("-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"),
            *("-volume.max=50", "-volume.minFreeSpace=0"),
        ]

    keys = {"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake"}
    return _serving(folder, command, "Start Seaweed S3 API Server", ports=8, env=keys)


def fake_gcs(folder: Path):
    def command(port):
        return [
            *(
                program("fake-gcs-server"),
                "-scheme=http",
                "-backend=memory",
                "-host=127.0.0.1",
                f"-port={port}",
            ),
            *(f"-public-host=127.0.0.1:{port}", f"-external-url=http://127.0.0.1:{port}"),
        ]

    return _serving(folder, command, "server started at")


def azurite(folder: Path):
    def command(port):
        return [
            *(program("azurite-blob"), "--blobHost=127.0.0.1", f"--blobPort={port}", "--inMemoryPersistence"),
            *("--disableTelemetry", "--skipApiVersionCheck", "--silent"),
        ]

    accounts = {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    return _serving(folder, command, "successfully listens", env=accounts)


@contextmanager
def postgres() -> Iterator[int]:
    """It refuses to run as root. So root runs it as `nobody`."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder, prefix, user = Path(name), program("postgres").parents[1], {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        (folder / "password").write_text(POSTGRES_PASSWORD)
        (folder / "password").chmod(0o644)
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-locale", "--no-sync"]
        done = subprocess.run(
            [prefix / "bin/initdb", "--pgdata=data", f"--username={POSTGRES_USER}", *options],
            cwd=folder,
            env={"TZ": "GMT"},
            capture_output=True,
            text=True,
            timeout=_START_SECONDS,
            check=False,
            **user,
        )
        assert done.returncode == 0, done.stderr

        def command(port):
            settings = f"--port={port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories="
            return [prefix / "bin/postgres", "-D", "data", *settings, "--fsync=off"]

        # On SIGQUIT it ends its sessions and frees its shared memory.
        with _serving(folder, command, "ready to accept connections", stop=signal.SIGQUIT, **user) as port:
            yield port
