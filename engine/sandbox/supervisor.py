"""The detached process that owns the control plane's programs and runs the node.

Every process is in the run record before it does anything, so whenever the supervisor is killed, the next
start or stop can find all remaining processes. The supervisor exits only after the programs have.
"""

import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from engine.sandbox import control_plane, credentials
from engine.sandbox.api import SandboxApiError, SandboxClient
from engine.sandbox.layout import SandboxLayout
from engine.sandbox.node.kubelet import Kubelet
from engine.sandbox.node.simulator import Simulator
from engine.sandbox.processes import (
    API_SERVER,
    CONTROLLER_MANAGER,
    ETCD,
    SUPERVISOR,
    ProcessId,
    RunRecord,
    end_programs,
)

log = logging.getLogger(__name__)

_STAGE_TIMEOUT_SECONDS = 120
# Waits for a line on standard input, then execs the program, which keeps its pid and start time. Exits on EOF.
_WAIT_THEN_EXEC = ("/bin/sh", "-c", 'read -r go && exec "$@"', "gate")


class _Stop(Exception):
    """The sandbox was asked to stop, or the process that it is tied to has exited."""


class _Failure(Exception):
    def __init__(self, culprit: str, what: str) -> None:
        super().__init__(f"{culprit} {what}")
        self.culprit = culprit


class Supervisor:
    def __init__(
        self, layout: SandboxLayout, port: int, tools: Mapping[str, str], owner: ProcessId | None
    ) -> None:
        self._layout = layout
        self._tools = tools
        self._owner = owner
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._node: threading.Thread | None = None
        self._asked_to_stop = False
        self._record = RunRecord(port, {SUPERVISOR: ProcessId.of(os.getpid())})

    def run(self, lock: int) -> None:
        """Run the sandbox until it stops or fails.

        `lock` is the starter's. It is held until this process is in the run record, in case the starter dies.
        """
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        self._publish(self._record)
        os.close(lock)
        try:
            self._start()
            while True:
                self._check()
                time.sleep(0.1)
        except _Stop as reason:
            log.info("stopping: %s", reason)
        except _Failure as failure:
            log.error("stopping: %s", failure)
            self._publish(replace(self._record, ready=False, failure=str(failure), culprit=failure.culprit))
        finally:
            end_programs(self._record.processes)
            for child in self._children.values():
                child.wait()

    def _on_signal(self, number: int, frame: object) -> None:
        self._asked_to_stop = True

    def _start(self) -> None:
        layout, port = self._layout, self._record.port
        control_plane.configure(layout, port)
        api = SandboxClient(port, layout.ca, credentials.token_of(layout, credentials.NODE))
        threading.Thread(target=Kubelet(layout, api).serve_forever, name="kubelet", daemon=True).start()

        self._launch("Starting etcd", ETCD, control_plane.etcd_flags(layout))
        self._wait_for(ETCD, (layout.sockets / control_plane.ETCD_SOCKET).exists)

        self._launch("Starting the API server", API_SERVER, control_plane.api_server_flags(layout, port))
        self._wait_for(API_SERVER, lambda: api.send("GET", "/readyz"))

        # After a restart, everything that the controllers create already exists. So delete this unused account:
        # when it is recreated, the controllers are working.
        canary = "/api/v1/namespaces/kube-node-lease/serviceaccounts/default"
        if api.find(canary):
            api.send("DELETE", canary)
        flags = control_plane.controller_manager_flags(layout)
        self._launch("Starting the controllers", CONTROLLER_MANAGER, flags)

        node = Simulator(api, api.read("/version")["gitVersion"])
        self._node = threading.Thread(target=node.run, name="node", daemon=True)
        self._node.start()
        self._wait_for(SUPERVISOR, node.registered.is_set)
        self._wait_for(CONTROLLER_MANAGER, lambda: api.find(canary))
        self._wait_for(
            CONTROLLER_MANAGER, lambda: api.find("/api/v1/namespaces/default/serviceaccounts/default")
        )
        self._publish(replace(self._record, ready=True, version=node.version))
        log.info("ready on port %d", port)

    def _launch(self, stage: str, name: str, flags: list[str]) -> None:
        with self._layout.log(name).open("wb") as output:
            child = self._children[name] = subprocess.Popen(
                [*_WAIT_THEN_EXEC, self._tools[name], *flags],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._layout.sockets,
                env=control_plane.environment(),
            )
        assert child.stdin
        with child.stdin as stdin:
            processes = {**self._record.processes, name: ProcessId.of(child.pid)}
            self._publish(replace(self._record, stage=stage, processes=processes))
            stdin.write(b"\n")

    def _wait_for(self, name: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _STAGE_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            self._check()
            with contextlib.suppress(SandboxApiError):
                if is_ready():
                    return
            time.sleep(0.1)
        raise _Failure(name, f"was not ready after {_STAGE_TIMEOUT_SECONDS} seconds")

    def _check(self) -> None:
        if self._asked_to_stop:
            raise _Stop("received a signal")
        if self._owner and not self._owner.find():
            raise _Stop(f"process {self._owner.pid}, which started the sandbox, has exited")
        for name, child in self._children.items():
            if (code := child.poll()) is not None:
                raise _Failure(name, f"exited with code {code}" if code >= 0 else f"got signal {-code}")
        if self._node and not self._node.is_alive():
            raise _Failure(SUPERVISOR, "lost the simulated node")

    def _publish(self, record: RunRecord) -> None:
        self._record = record
        record.write(self._layout.run_record)


def main(settings_json: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    settings = json.loads(settings_json)
    owner = ProcessId(**settings["owner"]) if settings["owner"] else None
    Supervisor(SandboxLayout(Path(settings["root"])), settings["port"], settings["tools"], owner).run(
        settings["lock"]
    )


if __name__ == "__main__":
    main(sys.argv[1])
