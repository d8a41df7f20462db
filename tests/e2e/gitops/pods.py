"""Runs a pod as a kubelet would, without the image: its arguments, its variables, its token and an empty home."""

import base64
import os
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from tests.support.gitops import TIMEOUT_SECONDS
from tests.support.projects import STACKDECK

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
OWN_PIDS = "--pid", "--kill-child", "--mount-proc"


def running_pods(site, namespace):
    return site.cluster.items(f"/api/v1/namespaces/{namespace}/pods?fieldSelector=status.phase=Running")


class Pod:
    def __init__(self, site, body):
        self.name, namespace = body["metadata"]["name"], body["metadata"]["namespace"]
        self._cluster, self._base = site.cluster, f"/api/v1/namespaces/{namespace}"
        self.account = body["spec"]["serviceAccountName"]
        [self._container] = body["spec"]["containers"]
        self._home, self._account = (Path(tempfile.mkdtemp(dir=site.folder)) for _ in range(2))
        self._server = yaml.safe_load(site.cluster.kubeconfig.read_text())["clusters"][0]["cluster"]
        (self._account / "namespace").write_text(namespace)
        (self._account / "ca.crt").write_bytes(base64.b64decode(self._server["certificate-authority-data"]))
        self.give_token(body)

    def give_token(self, pod):
        """One that holds for as long as that pod exists."""
        bound = {"kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        path = f"{self._base}/serviceaccounts/{self.account}/token"
        self.token = self._cluster.create(path, {"spec": {"boundObjectRef": bound}})["status"]["token"]
        (self._account / "token").write_text(self.token)

    def command(self, *isolation):
        link = f"mkdir -p {ACCOUNT.parent} && ln -s {shlex.quote(str(self._account))} {ACCOUNT}"
        script = f'mount -t tmpfs none /var/run && {link} && exec "$@"'
        inside = "sh", "-c", script, "-", *STACKDECK, *self._container["args"]
        return ["unshare", "--map-root-user", "--mount", *isolation, *inside]

    @property
    def environment(self):
        address = urlsplit(self._server["server"])
        found = {name: os.environ[name] for name in ("PATH", "STACKDECK_TOOLS")}
        found |= {"KUBERNETES_SERVICE_HOST": address.hostname, "KUBERNETES_SERVICE_PORT": str(address.port)}
        for source in self._container["envFrom"]:
            secret = self._cluster.get(f"{self._base}/secrets/{source['secretRef']['name']}")
            for key, text in (secret or {"data": {}})["data"].items():
                found[source.get("prefix", "") + key] = base64.b64decode(text).decode()
        found |= {each["name"]: each["value"] for each in self._container.get("env", ())}
        return found | {"HOME": str(self._home)}

    @contextmanager
    def running(self):
        """Its end goes into the pod's status."""
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(
                self.command(*OWN_PIDS), env=self.environment, cwd=self._home, stdout=log, stderr=log
            )
            try:
                yield process
            finally:
                process.kill()
                code = process.wait()
            log.seek(0)
            said = log.read()
        assert "Traceback" not in said, said
        ending = {"exitCode": code if code >= 0 else 128 - code, "message": said[-2000:] if code else ""}
        status = {"name": "run", "image": "", "imageID": "", "ready": False, "state": {"terminated": ending}}
        self._cluster.patch(
            f"{self._base}/pods/{self.name}/status",
            {"status": {"phase": "Failed" if code else "Succeeded", "containerStatuses": [status]}},
        )

    def run(self):
        """Gives the exit code."""
        with self.running() as process:
            return process.wait(TIMEOUT_SECONDS)
