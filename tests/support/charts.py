"""A small chart, the helm program, and loopback servers from which helm can pull."""

import base64
import hashlib
import json
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from tests.support.serving import running, web_server

VALUES = """
image: nginx:1.27
replicas: 1
greeting: hello
password: ""
hook: ""
claim: false
"""

TEMPLATES = {
    "settings.yaml": """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-settings"}
data:
  greeting: "{{ .Values.greeting }}"
  kubernetes: "{{ .Capabilities.KubeVersion.Minor }}"
""",
    "web.yaml": """
apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}-web"}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: "{{ .Release.Name }}"}}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
      {{- if .Values.password }}
      annotations: {checksum: "{{ .Values.password | sha256sum }}"}
      {{- end }}
    spec:
      containers:
        - name: web
          image: {{ .Values.image }}
          {{- if .Values.password }}
          args: ["--login={{ printf "admin:%s" .Values.password | b64enc }}", "--verbose"]
          {{- end }}
""",
    "claim.yaml": """
{{- if .Values.claim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: "{{ .Release.Name }}-data"}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
""",
    "hook.yaml": """
{{- if .Values.hook }}
apiVersion: batch/v1
kind: Job
metadata:
  name: "{{ .Release.Name }}-migrate"
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: "before-hook-creation,hook-failed"}
spec:
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "{{ .Values.hook }}"}]}
{{- end }}
""",
    "test.yaml": """
apiVersion: v1
kind: Pod
metadata: {name: "{{ .Release.Name }}-test", annotations: {helm.sh/hook: test}}
spec: {restartPolicy: Never, containers: [{name: test, image: busybox}]}
""",
}


def write_chart(folder: Path, version: str = "1.0.0", **files: str) -> Path:
    """`files` are more templates, by their names without `.yaml`."""
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(f"apiVersion: v2\nname: site\nversion: {version}\nappVersion: '7'\n")
    (folder / "values.yaml").write_text(VALUES)
    for name, text in (TEMPLATES | {f"{name}.yaml": text for name, text in files.items()}).items():
        (folder / "templates" / name).write_text(text)
    return folder


def definition(group: str, version: str = "v1") -> str:
    """A CRD for the kind Toy."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Toy", "plural": "toys"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return json.dumps(head | {"metadata": {"name": f"toys.{group}"}, "spec": spec}, indent=1)


class HelmProgram:
    def __init__(self, tools_folder: Path) -> None:
        self.path = tools_folder / "helm"

    def run(self, *arguments) -> str:
        done = subprocess.run([self.path, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--output=json"))

    def releases(self) -> dict[str, tuple[str, int]]:
        listed = self.json("list", "--deployed", "--failed", "--pending")
        return {each["name"]: (each["status"], int(each["revision"])) for each in listed}


@contextmanager
def serving(files: dict[str, tuple[str, bytes]], login: str = ""):
    """`files` are media types and contents by path. Gives the address, and a list of the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            media, body = files.get(self.path.partition("?")[0], ("", b""))
            is_let_in = (
                not login
                or self.headers["Authorization"] == f"Basic {base64.b64encode(login.encode()).decode()}"
            )
            asked.append(self.path)
            self.send_response(401 if not is_let_in else 200 if media else 404)
            self.send_header("WWW-Authenticate", 'Basic realm="charts"')
            self.send_header("Content-Type", media)
            self.send_header("Docker-Content-Digest", _digest(body))
            self.send_header("Content-Length", str(len(body) * is_let_in))
            self.end_headers()
            self.wfile.write(body * is_let_in * (self.command == "GET"))

        do_HEAD = do_GET

    with running(web_server(Handler)) as server:
        yield f"127.0.0.1:{server.server_port}", asked


def published(helm: HelmProgram, folder: Path, *versions: str) -> dict[str, tuple[str, bytes]]:
    """The chart in these versions, as the files of both a repository and the pull side of an OCI registry."""
    files = {"/v2/charts/site/tags/list": ("application/json", json.dumps({"tags": versions}).encode())}
    for version in versions:
        helm.run("package", write_chart(folder / "site", version), "--destination", folder)
        archive = (folder / f"site-{version}.tgz").read_bytes()
        config = json.dumps({"apiVersion": "v2", "name": "site", "version": version}).encode()
        blobs = {
            "application/vnd.cncf.helm.config.v1+json": config,
            "application/vnd.cncf.helm.chart.content.v1.tar+gzip": archive,
        }
        first, *layers = (
            {"mediaType": media, "digest": _digest(data), "size": len(data)} for media, data in blobs.items()
        )
        manifest = json.dumps({"schemaVersion": 2, "config": first, "layers": layers}).encode()
        for name in version, _digest(manifest):
            files[f"/v2/charts/site/manifests/{name}"] = (
                "application/vnd.oci.image.manifest.v1+json",
                manifest,
            )
        files |= {f"/v2/charts/site/blobs/{_digest(data)}": (media, data) for media, data in blobs.items()}
        files[f"/site-{version}.tgz"] = "application/gzip", archive
    helm.run("repo", "index", folder)
    return files | {"/index.yaml": ("text/yaml", (folder / "index.yaml").read_bytes())}


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
