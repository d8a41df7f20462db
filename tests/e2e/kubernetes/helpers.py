"""Pieces of programs, and ways to see what a command did to the cluster and to the files."""

import json
import os
import subprocess
import textwrap
import uuid
from pathlib import Path

from engine.model.plan import Request
from tests.support.cluster import wait_for
from tui.views.diff import step_diff, unified

NAMES = """
from pulumi import Output, ResourceOptions as Options
from pulumi_kubernetes.apps.v1 import Deployment
from pulumi_kubernetes.core.v1 import ConfigMap, Namespace, PersistentVolumeClaim as Claim, Secret, Service

DISK = {"access_modes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
NO_WAIT = {"pulumi.com/skipAwait": "true"}

def pods(image="nginx", replicas=1, app="web", volumes=None, **container):
    labels = {"app": app}
    spec = {"containers": [{"name": "main", "image": image, **container}], "volumes": volumes}
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {"replicas": replicas, "selector": {"match_labels": labels}, "template": template}
"""


def write(shop, program: str) -> None:
    """The program may use what NAMES defines. Its own first line is line 4."""
    (shop.folder / "names.py").write_text(NAMES)
    shop.write("from names import *\n" + textwrap.dedent(program).lstrip("\n"))


def kubectl(*arguments: str) -> None:
    """The real one, with the test's kubeconfig."""
    program = Path(os.environ["STACKDECK_TOOLS"], "kubectl")
    subprocess.run(
        [program, *arguments], check=True, capture_output=True, env={**os.environ, "KUBERC": "off"}
    )


def objects(shop, cluster, plural: str = "configmaps", group: str = "") -> dict[str, dict]:
    found = {each["metadata"]["name"]: each for each in cluster.items(shop.path(plural, group=group))}
    found.pop("kube-root-ca.crt", None)
    return found


def uids(shop, cluster, plural: str = "configmaps", group: str = "") -> dict[str, str]:
    return {name: each["metadata"]["uid"] for name, each in objects(shop, cluster, plural, group).items()}


def deployment(shop, cluster) -> dict:
    [only] = objects(shop, cluster, "deployments", "apps/v1").values()
    return only


def step_of(plan, name: str):
    [step] = (each for each in plan.steps if each.urn.name == name)
    return step


def diff_text(step) -> str:
    return "\n".join(line.plain for line in unified(step_diff(step)))


async def refusal(shop, **request) -> str:
    """The one error of a preview, with its hint."""
    [error] = (await shop.stack.preview(Request(**request))).errors
    return f"{error.headline}\n{error.hint}"


def files_in(*folders: Path) -> dict[Path, tuple[int, bytes]]:
    """A folder's time shows a file that came and went, such as a lock."""
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes() if path.is_file() else b"")
        for folder in folders
        for path in (folder, *folder.rglob("*"))
    }


class Audit:
    """Stackdeck's and helm's requests as the API server logged them, since the last look."""

    def __init__(self, log: Path, cluster) -> None:
        self._log = log
        self._cluster = cluster
        self._offset = log.stat().st_size

    def requests(self) -> list[dict]:
        # A request is logged after its answer, so a later one of our own shows that the log has caught up.
        marker = uuid.uuid4().hex
        self._cluster.get(f"/api/v1/namespaces/{marker}")
        data = wait_for(lambda: marker.encode() in (data := self._unread()) and data, "the audit log")
        self._offset += len(data)
        entries = map(json.loads, data.splitlines())
        return [
            entry
            for entry in entries
            if entry.get("userAgent", "").partition("/")[0] in ("stackdeck", "Helm")
        ]

    def writes(self) -> list[tuple[str, str]]:
        """The verb and the object's name, in the order in which they were answered."""
        return [
            (entry["verb"], entry["objectRef"].get("name", ""))
            for entry in self.requests()
            if is_write(entry)
        ]

    def _unread(self) -> bytes:
        with self._log.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
        return data[: data.rfind(b"\n") + 1]


def is_write(entry: dict) -> bool:
    return entry["verb"] not in ("get", "list", "watch") and "dryRun=All" not in entry["requestURI"]
