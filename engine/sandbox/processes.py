"""Identifies and ends the sandbox's processes. Pids are reused, so each is identified by its start time too."""

import contextlib
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from engine.support.files import write_atomically

# Every project imports this module, and only one in the sandbox needs psutil.
if TYPE_CHECKING:
    import psutil

SUPERVISOR = "supervisor"
ETCD = "etcd"
API_SERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
PROGRAMS = (ETCD, API_SERVER, CONTROLLER_MANAGER)

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


@dataclass(frozen=True, slots=True)
class ProcessId:
    pid: int
    started: str

    @classmethod
    def of(cls, pid: int) -> Self:
        import psutil

        return cls(pid, _start_time(psutil.Process(pid)))

    def find(self) -> "psutil.Process | None":
        """The process, unless it has ended."""
        import psutil

        try:
            process = psutil.Process(self.pid)
            if _start_time(process) != self.started:
                return None
            # The main thread becomes a zombie while the other threads still hold the port and the files.
            ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        except psutil.Error:
            return None
        return None if ended else process


def _start_time(process: "psutil.Process") -> str:
    import psutil

    if _BOOT_ID.exists():
        # Linux measures from boot, and the boot time that it reports shifts whenever the clock is set.
        return f"{_BOOT_ID.read_text().strip()}+{process.create_time() - psutil.boot_time():.2f}"
    return f"{process.create_time():.2f}"


@dataclass(frozen=True, slots=True)
class RunRecord:
    """The status of one run of the sandbox. Only the supervisor writes it."""

    port: int
    processes: Mapping[str, ProcessId]
    stage: str = ""
    ready: bool = False
    version: str = ""
    failure: str = ""
    culprit: str = SUPERVISOR
    """The program whose log explains the failure."""

    @property
    def running(self) -> bool:
        return self.ready and all(process.find() for process in self.processes.values())

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)).encode(), mode=0o600)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            fields = json.loads(path.read_bytes())
            processes = {name: ProcessId(**process) for name, process in fields.pop("processes").items()}
            return cls(processes=processes, **fields)
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError, AttributeError):
            return None


def end(processes: Iterable[ProcessId], *, grace: float = 0) -> None:
    """Kill the processes and wait for them. With `grace`, they first get SIGTERM and that many seconds to exit."""
    targets = list(processes)
    if grace:
        _signal_and_wait(targets, kill=False, timeout=grace)
    _signal_and_wait(targets, kill=True, timeout=30)
    if survivors := [process.pid for process in targets if process.find()]:
        raise TimeoutError(f"process {survivors[0]} did not exit after SIGKILL")


def _signal_and_wait(targets: list[ProcessId], *, kill: bool, timeout: float) -> None:
    import psutil

    for process in filter(None, map(ProcessId.find, targets)):
        with contextlib.suppress(psutil.NoSuchProcess):
            if kill:
                process.kill()
            else:
                process.terminate()
    deadline = time.monotonic() + timeout
    while any(map(ProcessId.find, targets)) and time.monotonic() < deadline:
        time.sleep(0.01)


def end_programs(processes: Mapping[str, ProcessId]) -> None:
    """End the control plane. Only etcd has data that needs a clean exit; the API server's would take seconds."""
    end(processes[name] for name in (CONTROLLER_MANAGER, API_SERVER) if name in processes)
    if ETCD in processes:
        end([processes[ETCD]], grace=3)
