"""The first command in the node's namespaces: it starts the cluster, and then becomes the command it was given."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.sandbox import control_plane, credentials
from engine.sandbox.api import SandboxApiError, SandboxClient
from engine.sandbox.processes import API_SERVER, CONTROLLER_MANAGER, ETCD
from tests.support.cluster import CHECKOUT_TOOLS
from tests.support.real_node import images, settings
from tests.support.real_node.installing import debian_path, debian_program, debian_root, kubernetes_program
from tests.support.real_node.isolation import HOSTNAME, isolate
from tests.support.real_node.settings import LAYOUT

_STAGE_TIMEOUT_SECONDS = 180


class Programs:
    """Nothing here stops them: they end with their PID namespace."""

    def __init__(self) -> None:
        self._started: dict[str, subprocess.Popen] = {}
        self._environment = {
            "PATH": f"{debian_path()}:/usr/sbin:/usr/bin:/sbin:/bin",
            "LD_LIBRARY_PATH": str(debian_root() / "usr/lib/x86_64-linux-gnu"),
        }

    def start(self, name: str, flags: list[str], find: Callable[[str], str] = kubernetes_program) -> None:
        with LAYOUT.log(name).open("wb") as log:
            self._started[name] = subprocess.Popen(
                [find(name), *flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=LAYOUT.sockets,
                env=self._environment,
                start_new_session=True,
            )

    def wait_for(self, name: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _STAGE_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            for each, process in self._started.items():
                if process.poll() is not None:
                    _fail(each, f"exited with code {process.returncode}")
            with suppress(SandboxApiError):
                if is_ready():
                    return
            time.sleep(0.1)
        _fail(name, f"was not ready after {_STAGE_TIMEOUT_SECONDS} seconds")


def _fail(name: str, what: str) -> None:
    tail = LAYOUT.log(name).read_text(errors="replace").splitlines()[-25:]
    sys.exit("\n".join([f"The real node did not start: {name} {what}.", *tail]))


def start_cluster() -> None:
    settings.configure()
    api = SandboxClient(settings.PORT, LAYOUT.ca, credentials.token_of(LAYOUT, credentials.NODE))
    programs = Programs()

    programs.start(ETCD, control_plane.etcd_flags(LAYOUT))
    programs.start("containerd", settings.containerd_flags(), debian_program)
    programs.wait_for(ETCD, (LAYOUT.sockets / control_plane.ETCD_SOCKET).exists)
    programs.start(API_SERVER, settings.api_server_flags())
    programs.wait_for("containerd", settings.CONTAINERD_SOCKET.exists)
    images.load_busybox()
    programs.wait_for(API_SERVER, lambda: api.send("GET", "/readyz"))

    programs.start(CONTROLLER_MANAGER, control_plane.controller_manager_flags(LAYOUT))
    programs.start("kube-scheduler", settings.scheduler_flags())
    programs.start("kubelet", settings.kubelet_flags())
    programs.wait_for("kubelet", lambda: _is_ready(api.read(f"/api/v1/nodes/{HOSTNAME}")))
    programs.start("kube-proxy", settings.proxy_flags())
    programs.wait_for("kube-proxy", lambda: _reaches_api_service(api))
    programs.wait_for(
        CONTROLLER_MANAGER, lambda: api.find("/api/v1/namespaces/default/serviceaccounts/default")
    )


def _is_ready(node: dict) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])


def _reaches_api_service(api: SandboxClient) -> bool:
    address = api.read("/api/v1/namespaces/default/services/kubernetes")["spec"]["clusterIP"]
    with suppress(OSError), socket.create_connection((address, 443), timeout=0.3):
        return True
    return False


def main(command: list[str]) -> None:
    isolate()
    start_cluster()
    path = os.pathsep.join([str(Path(sys.executable).parent), str(CHECKOUT_TOOLS), os.environ["PATH"]])
    variables = {"KUBECONFIG": str(LAYOUT.kubeconfig), "STACKDECK_TOOLS": str(CHECKOUT_TOOLS), "PATH": path}
    # Python ignores these two, and a new program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, {**os.environ, **variables})


if __name__ == "__main__":
    main(sys.argv[1:])
