"""A sandbox, a temporary home, and projects in them."""

import itertools
import os
import re
import subprocess
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pexpect

from engine.api.project import OpenProject, Sandbox
from tests.support import terraform
from tests.support.cluster import Cluster
from tests.support.projects import PASSPHRASE, STACKDECK, Shop, write_kubeconfig

TIMEOUT_SECONDS = 30

CONFIG_MAPS = """
for n in range({count}):
    k8s.core.v1.ConfigMap(f"map{{n}}", metadata={{"name": f"map{{n}}"}}, data={{"number": str(n)}})
"""


class World:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._numbers = itertools.count()
        self._started = []

    def __enter__(self) -> "World":
        for name in [
            name for name in os.environ if name.startswith(("PULUMI_", "AWS_", "KUBE", "XDG_", "TF_"))
        ]:
            del os.environ[name]
        for name in "COLUMNS", "LINES", "NO_COLOR":
            os.environ.pop(name, None)
        os.environ.update(
            HOME=str(self.folder),
            STACKDECK_HOME=str(self.folder / "stackdeck"),
            PULUMI_HOME=str(self.folder / "pulumi"),
            PULUMI_CONFIG_PASSPHRASE=PASSPHRASE,
            AWS_EC2_METADATA_DISABLED="true",
        )
        return self

    def __exit__(self, *_) -> None:
        for sandbox in self._started:
            sandbox.stop()

    @cached_property
    def sandbox(self) -> Sandbox:
        self._started.append(sandbox := Sandbox())
        sandbox.start(tied=True)
        return sandbox

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.sandbox.kubeconfig)

    def fresh_cluster(self) -> None:
        """So that one benchmark's objects don't slow the next."""
        while self._started:
            self._started.pop().reset()
        for name in "sandbox", "cluster":
            vars(self).pop(name, None)

    def place(self, *, on_cluster: bool = True) -> tuple[Path, str]:
        """A new folder, and a new namespace that KUBECONFIG names from now on."""
        (folder := self.folder / f"work{next(self._numbers)}").mkdir()
        namespace = self.cluster.namespace() if on_cluster else ""
        if on_cluster:
            os.environ["KUBECONFIG"] = str(
                write_kubeconfig(self.cluster.kubeconfig, folder / "kubeconfig", namespace)
            )
        return folder, namespace

    def shop(self, program: str, *, on_cluster: bool = True, backend: str = "") -> Shop:
        """With a backend of its own, which PULUMI_BACKEND_URL names from now on."""
        folder, namespace = self.place(on_cluster=on_cluster)
        (folder / "state").mkdir()
        os.environ["PULUMI_BACKEND_URL"] = backend or (folder / "state").as_uri()
        shop = Shop(folder / "shop", namespace)
        shop.write(program)
        OpenProject(shop.folder).create_stack("dev")
        return shop


def run(command: list, folder: Path, **environment: str) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def tofu_in(folder: Path, provider: str):
    """Initialises it with that provider, and gives a function that runs a command."""

    def command(*arguments: str) -> str:
        return run([terraform.tofu(), *arguments, "-input=false"], folder, CHECKPOINT_DISABLE="1")

    command("init", f"-plugin-dir={terraform.program_of(provider).parents[5]}")
    return command


class Terminal:
    """A process on a pseudo-terminal. A thing is painted once its bytes have arrived."""

    def __init__(self, command: list[str], folder: Path) -> None:
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        self.began = time.perf_counter()
        self.child = pexpect.spawn(command[0], command[1:], cwd=folder, env=environment, dimensions=(40, 140))
        self.child.delaybeforesend = None
        self.seen = b""

    def until(self, pattern: str) -> float:
        """Gives the moment. `seen` then has the bytes around the match."""
        wanted, seen, deadline = re.compile(pattern.encode()), b"", time.monotonic() + TIMEOUT_SECONDS
        while not wanted.search(seen):
            assert time.monotonic() < deadline, f"timed out waiting for {pattern} after {seen[-500:]!r}"
            seen = seen[-2000:] + self._read(1)
        self.seen = seen
        return time.perf_counter()

    def rest(self, seconds: float) -> None:
        """Reads on, so that the process never waits for the terminal."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def _read(self, timeout: float) -> bytes:
        try:
            return self.child.read_nonblocking(1 << 16, timeout)
        except pexpect.TIMEOUT:
            return b""


@contextmanager
def terminal(folder: Path, command: list[str] = STACKDECK):
    opened = Terminal(command, folder)
    try:
        yield opened
    finally:
        opened.child.terminate()
        opened.child.expect([pexpect.EOF, pexpect.TIMEOUT], timeout=20)
        opened.child.close(force=True)
