"""The node's cgroups: one beneath this process's own in each hierarchy but the memory controller's."""

import errno
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
_PREFIX = "stackdeck-node-"
_REMOVAL_TIMEOUT_SECONDS = 60


def own_cgroups() -> dict[str, Path]:
    """This process's cgroup in each mounted version 1 hierarchy, by the hierarchy's folder."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        name = controllers.removeprefix("name=") or "unified"
        if (ROOT / name / "cgroup.procs").exists():
            found[name] = ROOT / name / path.lstrip("/")
    return found


def tree() -> set[str]:
    """Every cgroup beneath this process's own, apart from those of nodes, which may be running beside this one."""
    folders = (folder for own in own_cgroups().values() for folder, _, _ in os.walk(own))
    return {folder for folder in folders if _PREFIX not in folder}


@contextmanager
def created() -> Iterator[list[Path]]:
    """Create the cgroups. On exit they are removed, with all that were made beneath them."""
    name = f"{_PREFIX}{uuid.uuid4().hex[:10]}"
    made = []
    with ExitStack() as cleanup:
        for hierarchy, own in own_cgroups().items():
            if hierarchy == "memory":
                continue
            (own / name).mkdir()
            cleanup.callback(_remove, own / name)
            made.append(own / name)
            if hierarchy == "cpuset":
                # A new cpuset takes no process until it has processors and memory nodes.
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (own / name / setting).write_text((own / setting).read_text())
        yield made


def _remove(cgroup: Path) -> None:
    deadline = time.monotonic() + _REMOVAL_TIMEOUT_SECONDS
    while cgroup.exists():
        try:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()
        except OSError as error:
            # It is busy until its killed processes have gone.
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
