"""How the node's programs are configured, and how its control plane differs from the sandbox's."""

import ipaddress
import json
from pathlib import Path

from engine.sandbox import control_plane, credentials
from engine.sandbox.layout import SandboxLayout
from tests.support.real_node.images import PAUSE
from tests.support.real_node.installing import debian_root
from tests.support.real_node.isolation import BRIDGE, NODE_IP, POD_NETWORK, SERVICE_NETWORK

LAYOUT = SandboxLayout(Path("/run/real-node"))
LAYOUT.logs = Path("/var/log/node")
PORT = 6443
CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")

_AS_SYSTEM = f"--kubeconfig={LAYOUT.controller_kubeconfig}"
# These keep the sandbox's API server from reaching pods, and pods from reaching it.
_SANDBOX_ONLY = ("--bind-address", "--advertise-address", "--endpoint-reconciler", "--egress-selector")


def configure() -> None:
    for folder in (LAYOUT.config, LAYOUT.logs):
        folder.mkdir(parents=True)
    credentials.ensure_credentials(LAYOUT, [str(ipaddress.ip_network(SERVICE_NETWORK)[1])])
    control_plane.configure(LAYOUT, PORT)


def api_server_flags() -> list[str]:
    shared = [
        flag for flag in control_plane.api_server_flags(LAYOUT, PORT) if not flag.startswith(_SANDBOX_ONLY)
    ]
    return [*shared, f"--advertise-address={NODE_IP}", "--kubelet-preferred-address-types=InternalIP"]


def scheduler_flags() -> list[str]:
    return [_AS_SYSTEM, "--secure-port=0", "--leader-elect=false"]


def proxy_flags() -> list[str]:
    # The size of the conntrack table is the whole machine's, and 0 leaves it alone.
    return [_AS_SYSTEM, "--proxy-mode=nftables", "--conntrack-max-per-core=0", "--oom-score-adj=0"]


def containerd_flags() -> list[str]:
    ipam = {"type": "host-local", "subnet": POD_NETWORK, "gateway": NODE_IP}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
    network = _write(
        "cni/pods.conflist", json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
    )
    config = f"""
        version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        restrict_oom_score_adj = true
        # A profile would be loaded for the whole machine.
        disable_apparmor = true
        cni = {{bin_dir = "{debian_root() / "usr/lib/cni"}", conf_dir = "{network.parent}"}}
    """
    return [f"--config={_write('containerd.toml', config)}"]


def kubelet_flags() -> list[str]:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        # Only processes in the node's namespaces can reach it.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failCgroupV1": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        # Nothing listens there, so a look-up fails at once.
        "clusterDNS": [NODE_IP],
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "evictionHard": {"nodefs.available": "0%"},
        # A collected image could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        "maxPods": 500,
    }
    return [_AS_SYSTEM, f"--node-ip={NODE_IP}", f"--config={_write('kubelet.json', json.dumps(config))}"]


def _write(name: str, text: str) -> Path:
    path = LAYOUT.config / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path
