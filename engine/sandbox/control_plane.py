"""How etcd, the API server and the controller manager are configured.

All three run in the sockets folder and name their sockets relative to it: the address of a Unix socket holds
about 100 bytes, and the path of the sandbox may be longer.
"""

import json
import os
import platform
import shutil

from engine.sandbox import credentials
from engine.sandbox.layout import SandboxLayout
from engine.sandbox.node import kubelet
from engine.support.files import write_atomically

# etcd wants a port in every URL, and makes it part of the file's name.
ETCD_SOCKET = "etcd:2379"
_PEER_SOCKET = "etcd:2380"

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": [credentials.ADMIN]}, {"level": "None"}],
}

# Pods and services have made-up addresses, which may be real ones on the user's network. So whatever the
# API server would dial (webhooks, aggregated APIs, kubelets) is sent to the node's socket instead.
_NO_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": name,
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": kubelet.SOCKET}},
            },
        }
        for name in ("cluster", "controlplane")
    ],
}


def configure(layout: SandboxLayout, port: int) -> None:
    """Write every file that the programs read, and the user's kubeconfig."""
    shutil.rmtree(layout.sockets, ignore_errors=True)
    for folder in (layout.sockets, layout.config, layout.data):
        folder.mkdir(mode=0o700, exist_ok=True)
    credentials.ensure_credentials(layout)
    credentials.write_kubeconfig(layout, layout.kubeconfig, credentials.ADMIN, port)
    credentials.write_kubeconfig(layout, layout.controller_kubeconfig, credentials.CONTROLLERS, port)
    write_atomically(layout.audit_policy, json.dumps(_AUDIT_POLICY).encode())
    write_atomically(layout.egress, json.dumps(_NO_EGRESS).encode())


def environment() -> dict[str, str]:
    """Return a minimal environment, since the programs would obey the user's proxy and ETCD_* variables."""
    variables = {"PATH": os.environ.get("PATH", os.defpath)}
    if platform.machine() in ("arm64", "aarch64"):
        variables["ETCD_UNSUPPORTED_ARCH"] = "arm64"
    return variables


def etcd_flags(layout: SandboxLayout) -> list[str]:
    return [
        "--name=sandbox",
        f"--data-dir={layout.data}",
        f"--listen-client-urls=unix://{ETCD_SOCKET}",
        f"--advertise-client-urls=unix://{ETCD_SOCKET}",
        f"--listen-peer-urls=unix://{_PEER_SOCKET}",
        f"--initial-advertise-peer-urls=unix://{_PEER_SOCKET}",
        f"--initial-cluster=sandbox=unix://{_PEER_SOCKET}",
        # The gateway would dial the socket's name as a host.
        "--enable-grpc-gateway=false",
        "--logger=zap",
        "--log-level=warn",
    ]


def api_server_flags(layout: SandboxLayout, port: int) -> list[str]:
    return [
        f"--etcd-servers=unix://{ETCD_SOCKET}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        # An endpoint may not be a loopback address.
        "--endpoint-reconciler-type=none",
        f"--tls-cert-file={layout.server_certificate}",
        f"--tls-private-key-file={layout.server_key}",
        f"--token-auth-file={layout.tokens}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        f"--service-account-key-file={layout.service_account_key}",
        f"--service-account-signing-key-file={layout.service_account_key}",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--allow-privileged=true",
        # The controller that would lift the "not ready" taint is off.
        "--disable-admission-plugins=TaintNodesByCondition",
        # etcd 3.4.16 can't report a watch's progress, so a streamed list would time out.
        "--feature-gates=WatchList=false",
        f"--egress-selector-config-file={layout.egress}",
        f"--audit-policy-file={layout.audit_policy}",
        f"--audit-log-path={layout.log('audit')}",
        "--audit-log-maxsize=50",
        "--audit-log-maxbackup=1",
        "--profiling=false",
    ]


def controller_manager_flags(layout: SandboxLayout) -> list[str]:
    return [
        f"--kubeconfig={layout.controller_kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        "--feature-gates=WatchListClient=false",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
        # The node sends no heartbeats and attaches no disks.
        "--controllers=*,-node-lifecycle-controller,-persistentvolume-attach-detach-controller",
        f"--root-ca-file={layout.ca}",
        f"--service-account-private-key-file={layout.service_account_key}",
        # It creates this folder, by default under /usr.
        f"--flex-volume-plugin-dir={layout.config / 'volume-plugins'}",
    ]
