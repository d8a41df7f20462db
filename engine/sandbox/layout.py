"""Where the sandbox keeps each of its files."""

from pathlib import Path


class SandboxLayout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.lock = root / "lock"
        self.port = root / "port"
        self.run_record = root / "run.json"
        self.kubeconfig = root / "kubeconfig"
        self.data = root / "etcd"
        self.state = root / "state"
        self.logs = root / "logs"
        self.sockets = root / "sockets"

        self.config = root / "config"
        self.ca = self.config / "ca.crt"
        self.server_certificate = self.config / "server.crt"
        self.server_key = self.config / "server.key"
        self.service_account_key = self.config / "service-accounts.key"
        self.tokens = self.config / "tokens.csv"
        self.controller_kubeconfig = self.config / "controller.kubeconfig"
        self.audit_policy = self.config / "audit-policy.json"
        self.egress = self.config / "egress.json"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"


def server_url(port: int) -> str:
    return f"https://127.0.0.1:{port}"
