"""A Git repository, the real controller in a process of its own, and the Stacks of one namespace."""

import base64
import os
import re
import subprocess
import textwrap
import uuid
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from engine.gitops.install import definition
from tests.support.cluster import Cluster, wait_for
from tests.support.processes import kill
from tests.support.projects import HEADER, PASSPHRASE, STACKDECK

TIMEOUT_SECONDS = 90

PAGE = """
config = pulumi.Config()
page = k8s.core.v1.ConfigMap(
    "page", metadata={"name": pulumi.get_stack()}, data={"color": "red", "size": config.get("size") or "small"}
)
pulumi.export("color", page.data["color"])
"""

CLAIM = """
k8s.core.v1.PersistentVolumeClaim(
    "data",
    metadata={"name": "first", "annotations": {"pulumi.com/skipAwait": "true"}},
    spec={"access_modes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)
"""

GATED = """
first = k8s.core.v1.ConfigMap("first", metadata={"name": "first"})
gate = k8s.core.v1.ConfigMap(
    "gate",
    metadata={"name": "gate", "annotations": {"pulumi.com/waitFor": "jsonpath={.data.open}=yes"}},
    opts=pulumi.ResourceOptions(depends_on=[first]),
)
k8s.core.v1.ConfigMap("last", metadata={"name": "last"}, opts=pulumi.ResourceOptions(depends_on=[gate]))
"""
"""Its update stands still halfway, until `Site.open_gate`."""


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.url = folder.as_uri()
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main")
        (folder / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True, stderr=subprocess.PIPE).strip()

    def commit(self, program: str | None = None) -> str:
        """Gives the revision as a Stack's status has it."""
        if program is not None:
            (self.folder / "__main__.py").write_text(HEADER + textwrap.dedent(program).lstrip("\n"))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return f"{self.git('branch', '--show-current')}@sha1:{self.git('rev-parse', 'HEAD')}"


class Controller:
    def __init__(self, command: list, log: Path, environment: dict) -> None:
        self._log = log
        with log.open("wb") as file:
            self.process = psutil.Popen(
                command, cwd=log.parent, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait_until_up(self) -> None:
        def is_healthy():
            assert self.process.poll() is None, self.log
            try:
                return "/healthz" in self.log and self.fetch("/healthz")
            except OSError:
                return False

        wait_for(is_healthy, "the controller to start", TIMEOUT_SECONDS)

    def fetch(self, path: str) -> str:
        address = re.search(r"/metrics are at (\S+)", self.log)[1]
        with build_opener(ProxyHandler({})).open(address + path) as answer:
            return answer.read().decode()

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)

    def kill(self) -> None:
        """With all that it has started, as when the machine fails."""
        if self.process.poll() is None:
            kill([self.process, *self.process.children(recursive=True)])
            self.process.wait()


class Site:
    """Its Stacks share the repository and the backend. Each has a stack of its own name, and runs only when asked."""

    def __init__(self, cluster: Cluster, folder: Path, namespace: str = "") -> None:
        self.cluster = cluster
        self.folder = folder
        self.namespace = namespace or cluster.namespace()
        self.repository = Repository(folder / "repository")
        self.backend = folder / "state"
        self.backend.mkdir()
        self.controllers = []
        self.secret("passphrase", PULUMI_CONFIG_PASSPHRASE=PASSPHRASE)

    def start(self, *flags: str, **environment: str) -> Controller:
        command = [*STACKDECK, "controller", "run", "--runner=process", f"--watch={self.namespace}", *flags]
        return self.launch(command, os.environ | {"KUBECONFIG": str(self.cluster.kubeconfig)} | environment)

    def launch(self, command: list, environment: dict) -> Controller:
        controller = Controller(command, self.folder / f"controller{len(self.controllers)}.log", environment)
        self.controllers.append(controller)
        controller.wait_until_up()
        return controller

    def close(self) -> None:
        for controller in self.controllers:
            controller.kill()

    def path(self, plural: str, name: str = "", group: str = "") -> str:
        prefix = f"/apis/{group}" if group else "/api/v1"
        return f"{prefix}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def stack_path(self, name: str = "") -> str:
        return self.path("stacks", name, "stackdeck.dev/v1alpha1")

    def secret(self, name: str, /, **data: str) -> None:
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
        self.cluster.apply(self.path("secrets", name), body)

    def secret_data(self, name: str) -> dict:
        data = self.cluster.get(self.path("secrets", name)).get("data", {})
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def config_map(self, name: str) -> dict | None:
        return self.cluster.get(self.path("configmaps", name))

    def open_gate(self) -> None:
        self.cluster.patch(self.path("configmaps", "gate"), {"data": {"open": "yes"}})

    def add(self, name: str = "web", **spec) -> dict:
        usual = {
            "source": {"git": {"url": self.repository.url}},
            "stack": name,
            "backend": self.backend.as_uri(),
            "interval": "1h",
            "envFrom": [{"secretRef": {"name": "passphrase"}}],
        }
        spec = {key: value for key, value in (usual | spec).items() if value is not None}
        body = {"apiVersion": "stackdeck.dev/v1alpha1", "kind": "Stack", "metadata": {"name": name}}
        return self.cluster.create(self.stack_path(), body | {"spec": spec})

    def get(self, name: str = "web") -> dict | None:
        return self.cluster.get(self.stack_path(name))

    def change(self, name: str = "web", **spec) -> None:
        self.cluster.patch(self.stack_path(name), {"spec": spec})

    def until(self, reason: str, name: str = "web", saying: str = "") -> dict:
        """Gives the status, once no run is under way and `Ready` has that reason for the present spec."""

        def status():
            stack = self.get(name)
            found = condition(stack["status"])
            is_current = found.get("observedGeneration") == stack["metadata"]["generation"]
            is_wanted = found.get("reason") == reason and saying in found["message"]
            return stack["status"] if is_current and is_wanted and "run" not in stack["status"] else None

        try:
            return wait_for(status, f"{name} to be {reason} {saying}", TIMEOUT_SECONDS)
        except pytest.fail.Exception as failure:
            failure.add_note("\n".join([str(self.get(name)["status"]), *(c.log for c in self.controllers)]))
            raise

    def run_again(self, reason: str, name: str = "web", saying: str = "") -> dict:
        """Asks for a run, and waits for its end."""
        before = self.get(name)["status"]["lastRun"]["trigger"]
        annotations = {"stackdeck.dev/requested-at": uuid.uuid4().hex}
        self.cluster.patch(self.stack_path(name), {"metadata": {"annotations": annotations}})
        wait_for(lambda: self.get(name)["status"]["lastRun"]["trigger"] != before, "a run", TIMEOUT_SECONDS)
        return self.until(reason, name, saying)

    def remove(self, name: str = "web") -> None:
        self.cluster.delete(self.stack_path(name))
        wait_for(lambda: self.get(name) is None, f"{name} to go", TIMEOUT_SECONDS)

    def event(self, reason: str) -> dict:
        path = f"{self.path('events')}?fieldSelector=involvedObject.kind=Stack,reason={reason}"
        return wait_for(lambda: self.cluster.items(path), f"the event {reason}")[-1]


def condition(status: dict, type_: str = "Ready") -> dict:
    return next((each for each in status.get("conditions", ()) if each["type"] == type_), {})


def define(cluster: Cluster, resource: dict) -> None:
    """Adds a CRD, and waits until discovery lists it."""
    spec = resource["spec"]
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    cluster.apply(f"{definitions}/{resource['metadata']['name']}", resource)
    group = f"/apis/{spec['group']}/{spec['versions'][0]['name']}"
    wait_for(lambda: cluster.get(group) and cluster.get(f"{group}/{spec['names']['plural']}"), group)


@pytest.fixture
def site(cluster, tmp_path):
    define(cluster, definition())
    made = Site(cluster, tmp_path / "site")
    yield made
    made.close()
    for stack in cluster.items(made.stack_path()):
        path = made.stack_path(stack["metadata"]["name"])
        cluster.patch(path, {"metadata": {"finalizers": None}})
        cluster.delete(path)
    for controller in made.controllers:
        assert "Traceback" not in controller.log, controller.log
