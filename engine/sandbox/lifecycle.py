"""Starting and stopping the sandbox, from any process.

Start, stop and reset hold one file lock. Status needs no lock, because the run record is written atomically.
"""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.sandbox.layout import SandboxLayout, server_url
from engine.sandbox.processes import PROGRAMS, SUPERVISOR, ProcessId, RunRecord, end, end_programs
from engine.support.files import exclusive, write_atomically
from engine.support.home import stackdeck_home
from engine.support.tools import Progress, find_tool, no_progress

# Below the range from which outgoing connections get their ports, so ours tends to stay free.
_PORTS = range(20000, 32000)
_LOG_TAIL_LINES = 12
# The supervisor outlives the command that starts it, and must not inherit that command's passphrases and keys.
_INHERITED = ("PYTHON", "PATH", "HOME", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_")


@dataclass(frozen=True, slots=True)
class SandboxStatus:
    """The other fields are empty unless `running` is True."""

    running: bool
    server: str = ""
    version: str = ""
    pids: Mapping[str, int] = field(default_factory=dict)


class Sandbox:
    def __init__(self, home: Path | None = None) -> None:
        self._layout = SandboxLayout((home or stackdeck_home()).absolute() / "sandbox")

    @property
    def kubeconfig(self) -> Path:
        return self._layout.kubeconfig

    @property
    def state_folder(self) -> Path:
        """Where stacks that run against the sandbox keep their state."""
        return self._layout.state

    @property
    def log_folder(self) -> Path:
        return self._layout.logs

    def status(self) -> SandboxStatus:
        with self._explaining_os_errors():
            record = self._record()
        if record is None or not record.running:
            return SandboxStatus(running=False)
        pids = {name: process.pid for name, process in record.processes.items()}
        return SandboxStatus(True, server_url(record.port), record.version, pids)

    def start(self, progress: Progress | None = None, *, tied: bool = False) -> bool:
        """Start the sandbox and wait until it can run pods. Returns True if this call started it.

        If it did and `tied` is set, the sandbox stops by itself when this process ends.
        """
        with self._locked() as lock:
            if self.status().running:
                return False
            self._end_processes()
            tools = {name: str(find_tool(name, progress)) for name in PROGRAMS}
            self._layout.logs.mkdir(exist_ok=True)
            self._layout.state.mkdir(exist_ok=True)
            supervisor = self._spawn_supervisor(tools, lock, tied=tied)
            try:
                self._wait_until_ready(supervisor, progress or no_progress)
            except BaseException:
                # The supervisor may not have written itself into the run record yet.
                supervisor.terminate()
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(5)
                self._end_processes()
                raise
            # Collects the exit status, so that no zombie stays while this process lives.
            threading.Thread(target=supervisor.wait, name="sandbox-reaper", daemon=True).start()
            return True

    def stop(self) -> bool:
        """Stop the sandbox and wait for its processes to exit. Returns True if any was running."""
        if not self._layout.root.exists():
            return False
        with self._locked():
            return self._end_processes()

    def reset(self) -> None:
        """Stop the sandbox, and delete the cluster and the state of the stacks that ran against it."""
        layout = self._layout
        if not layout.root.exists():
            return
        with self._locked():
            self._end_processes()
            layout.kubeconfig.unlink(missing_ok=True)
            for folder in (layout.state, layout.data, layout.config, layout.sockets, layout.logs):
                if folder.exists():
                    shutil.rmtree(folder)

    def _record(self) -> RunRecord | None:
        return RunRecord.read(self._layout.run_record)

    @contextmanager
    def _explaining_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StackdeckError(
                f"can't use the sandbox in {self._layout.root}: {error}",
                hint="Check that folder, or set STACKDECK_HOME to another.",
            ) from error

    @contextmanager
    def _locked(self) -> Iterator[int]:
        with self._explaining_os_errors():
            self._layout.root.mkdir(parents=True, exist_ok=True)
            # etcd asks for no credentials: this mode is what keeps other users from its socket.
            self._layout.root.chmod(0o700)
            with exclusive(self._layout.lock, wait_forever=True) as lock:
                yield lock

    def _spawn_supervisor(
        self, tools: Mapping[str, str], lock: int, *, tied: bool
    ) -> subprocess.Popen[bytes]:
        settings = {
            "root": str(self._layout.root),
            "port": self._choose_port(),
            "tools": tools,
            "lock": lock,
            "owner": asdict(ProcessId.of(os.getpid())) if tied else None,
        }
        with self._layout.log(SUPERVISOR).open("wb") as output:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "engine.sandbox.supervisor", json.dumps(settings)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._layout.root,
                env={name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
                pass_fds=[lock],
                start_new_session=True,
            )

    def _choose_port(self) -> int:
        candidates = random.SystemRandom().sample(_PORTS, 100)
        with suppress(FileNotFoundError, ValueError):
            if (last := int(self._layout.port.read_text())) in _PORTS:
                candidates.insert(0, last)
        port = next(filter(_is_free, candidates), None)
        if port is None:
            raise StackdeckError(
                "the sandbox can't listen on any port of 127.0.0.1",
                hint="Check that the loopback interface is up, and that you may listen on it.",
            )
        write_atomically(self._layout.port, f"{port}\n".encode())
        return port

    def _wait_until_ready(self, supervisor: subprocess.Popen[bytes], progress: Progress) -> None:
        """Wait for the supervisor, without a timeout: the supervisor exits if one of its stages times out."""
        stage = ""
        while supervisor.poll() is None:
            if record := self._record():
                if record.ready:
                    return
                if record.stage != stage:
                    stage = record.stage
                    progress(stage, 0, None)
            time.sleep(0.03)
        record = self._record()
        log = self._layout.log(record.culprit if record else SUPERVISOR)
        failure = (record and record.failure) or f"its supervisor exited with code {supervisor.returncode}"
        tail = log.read_text(errors="replace").splitlines()[-_LOG_TAIL_LINES:]
        raise StackdeckError(
            "\n".join([f"the sandbox did not start: {failure}", *(f"  {line[:400]}" for line in tail)]),
            hint=f"The whole log is {log}. If the data is damaged, `stackdeck sandbox reset` deletes it.",
        )

    def _end_processes(self) -> bool:
        record = self._record()
        if record is None:
            return False
        any_alive = any(process.find() for process in record.processes.values())
        end([record.processes[SUPERVISOR]], grace=5)
        # A supervisor that was still starting may have added to the record since.
        end_programs((self._record() or record).processes)
        self._layout.run_record.unlink(missing_ok=True)
        return any_alive


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        # As the API server does, so that the last run's closed connections don't count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True
