"""Keeps the node from changing the machine.

The node's first process joins new cgroups and then enters new namespaces, so that all others end when it does. Before
any program of the node starts, `isolate` hides each folder that they write to, and the sysctls that have no namespace.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.real_node import cgroups
from tests.support.real_node.installing import FOLDER, debian_program

HOSTNAME = "real"
BRIDGE = "pods"
NODE_IP = "10.244.0.1"
POD_NETWORK = "10.244.0.0/22"
SERVICE_NETWORK = "10.96.0.0/16"

KUBELET_SYSCTLS = {"vm/overcommit_memory": "1", "kernel/panic": "10", "kernel/panic_on_oops": "1"}
"""The kubelet writes these for the whole machine, unless they have these values already."""
_SYSCTLS = Path("/proc/sys")
_PRIVATE_FOLDERS = ("/run", "/var/lib", "/var/log", "/opt")
_MEMORY_VIEW = Path("/run/memory-cgroup")
_NAMESPACES = ("--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup")
_JOIN = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
_REFUSED_STATUS = 77


class Refused(Exception):
    """This machine doesn't allow a real node. The message says why."""


def check_requirements() -> None:
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        raise Refused("it needs Linux on x86-64")
    if os.geteuid() != 0:
        raise Refused("it needs root")
    if missing := [name for name in ("apt-get", "dpkg", "unshare", "setpriv") if not shutil.which(name)]:
        raise Refused(f"it needs {' and '.join(missing)}")
    if "memory" not in cgroups.own_cgroups():
        raise Refused("it needs cgroup v1: with v2 it would have to change a cgroup that exists")
    for path in (FOLDER, Path(__file__).resolve(), Path(sys.executable).resolve()):
        if hidden := next(filter(path.is_relative_to, _PRIVATE_FOLDERS), None):
            raise Refused(f"it has an empty {hidden} of its own, which would hide {path}")


def machine_state() -> set[str]:
    """What a node could change on the machine, one fact in each string."""
    sysctls = {f"{name}={(_SYSCTLS / name).read_text().strip()}" for name in KUBELET_SYSCTLS}
    return sysctls | cgroups.tree()


@contextmanager
def launcher() -> Iterator[list[str]]:
    """Yield the words that run a command in new cgroups and namespaces. That command must call `isolate` first."""
    before = machine_state()
    try:
        with ExitStack() as cleanup:
            try:
                made = cleanup.enter_context(cgroups.created())
            except OSError as error:
                raise Refused(f"it can't create a cgroup: {error}") from error
            words = ["setpriv", "--pdeathsig=KILL", "sh", "-c", _JOIN, "join", *map(str, made), "--"]
            words += ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
            _probe(words)
            yield [*words, debian_program("tini-static"), "--"]
    finally:
        changed = before ^ machine_state()
        assert not changed, f"the machine changed while the node ran: {sorted(changed)}"


def _probe(words: Sequence[str]) -> None:
    """Raise `Refused` if the kernel refuses a step. A fault in this module must fail the run, and not skip it."""
    empty = subprocess.run([*words, "true"], capture_output=True, text=True, check=False)
    if empty.returncode:
        raise Refused(empty.stderr.strip())
    done = subprocess.run(
        [*words, sys.executable, "-m", __name__], capture_output=True, text=True, check=False
    )
    if done.returncode == _REFUSED_STATUS:
        raise Refused(done.stderr.strip())
    assert done.returncode == 0, done.stderr


def isolate() -> None:
    """Set up the new namespaces, from inside them."""
    assert os.getpid() <= 2, "this must be the first command in the launcher's namespaces"
    for folder in _PRIVATE_FOLDERS:
        _run("mount", "-n", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    _protect_sysctls()
    _mount_own_cgroups()
    _make_network()


def _protect_sysctls() -> None:
    for folder in (_SYSCTLS / "vm", _SYSCTLS / "kernel"):
        _run("mount", "--bind", "-o", "ro", folder, folder)
        assert os.statvfs(folder).f_flag & os.ST_RDONLY, f"{folder} can be written to"
    for name, value in KUBELET_SYSCTLS.items():
        private = Path("/run/sysctls", name)
        private.parent.mkdir(parents=True, exist_ok=True)
        private.write_text(f"{value}\n")
        _run("mount", "--bind", private, _SYSCTLS / name)
        assert private.samefile(_SYSCTLS / name)


def _mount_own_cgroups() -> None:
    """Replace the machine's hierarchies. Mounted again in this cgroup namespace, each starts at the node's cgroup."""
    hierarchies = cgroups.own_cgroups()
    _run("umount", "--recursive", cgroups.ROOT)
    _run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", cgroups.ROOT)
    for name in hierarchies.keys() - {"memory"}:
        (cgroups.ROOT / name).mkdir()
        options = {"unified": ["cgroup2"], "systemd": ["cgroup", "-o", "none,name=systemd"]}
        _run("mount", "-t", *options.get(name, ["cgroup", "-o", name]), "cgroup", cgroups.ROOT / name)
    # The kubelet won't start unless the mount table names the memory controller. Nothing can be put in it or changed
    # through a read-only mount, and runc doesn't look for it there.
    _MEMORY_VIEW.mkdir()
    _run("mount", "-t", "cgroup", "-o", "ro,memory", "cgroup", _MEMORY_VIEW)
    assert os.statvfs(_MEMORY_VIEW).f_flag & os.ST_RDONLY, f"{_MEMORY_VIEW} can be written to"


def _make_network() -> None:
    """Make a bridge for the pods. No interface and no route leads out of the namespace."""
    busybox = debian_program("busybox")
    _run(busybox, "hostname", HOSTNAME)
    for command in (
        "link set lo up",
        f"link add {BRIDGE} type bridge",
        # Otherwise the bridge's address changes as pods come and go.
        f"link set {BRIDGE} address 02:00:00:00:00:01",
        f"address add {NODE_IP}/{POD_NETWORK.partition('/')[2]} dev {BRIDGE}",
        f"link set {BRIDGE} up",
        f"route add {SERVICE_NETWORK} dev {BRIDGE}",
    ):
        _run(busybox, "ip", *command.split())


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(f"`{' '.join(map(str, command))}` failed: {done.stderr.strip()}")


if __name__ == "__main__":
    try:
        isolate()
    except Refused as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(_REFUSED_STATUS)
