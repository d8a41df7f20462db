"""A program that changes in every way from one generation to the next, and ways to stop an update halfway."""

import os
from pathlib import Path

from engine.state.backend import StoreBackend
from tests.support.cluster import wait_for

TIMEOUT_SECONDS = 150
FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"

GENERATIONS = """
g = {generation}
data = {{"generation": str(g)}}
labels = {{"app": "web"}}
ConfigMap = k8s.core.v1.ConfigMap

group = pulumi.ComponentResource("shop:index:Group", "group")
inside = pulumi.ResourceOptions(parent=group)
updated = ConfigMap("updated", metadata={{"name": "updated"}}, data=data, opts=inside)
replaced = ConfigMap("replaced", immutable=True, data=data)
remade = ConfigMap("remade", metadata={{"name": "remade"}}, immutable=True, data=data)
link = replaced
for index in range(3):
    link = ConfigMap(f"link{{index}}", data={{**data, "after": link.metadata["name"]}})
ConfigMap(f"only{{g}}", data={{**data, f"own{{g}}": ""}})
k8s.apps.v1.Deployment(
    "web",
    spec={{
        "selector": {{"match_labels": labels}},
        "template": {{
            "metadata": {{"labels": labels}},
            "spec": {{"containers": [{{"name": "web", "image": f"nginx:1.{{g}}"}}]}},
        }},
    }},
    opts=pulumi.ResourceOptions(depends_on=[remade]),
)
pulumi.export("generation", g)
"""

# In an update, "second" waits until the test makes the file `go`. The program gives up if its engine has gone.
GATED = """
import os, pathlib, time

def gate(name):
    parent = os.getppid()
    if not pulumi.runtime.is_dry_run():
        pathlib.Path("../reached").touch()
        while not os.path.exists("../go") and os.getppid() == parent:
            time.sleep(0.02)
    return "open"

first = k8s.core.v1.ConfigMap("first", data={"a": "1"})
k8s.core.v1.ConfigMap("second", data={"gate": first.metadata["uid"].apply(gate)})
"""


def state_of(stack: str = "dev"):
    return StoreBackend.open(os.environ["PULUMI_BACKEND_URL"]).stack("shop", stack)


def wait_at_gate(shop, process) -> None:
    reached = shop.folder.parent / "reached"
    wait_for(
        lambda: reached.exists() or process.poll() is not None,
        "the program to reach its gate",
        TIMEOUT_SECONDS,
    )
    assert process.poll() is None, process.stdout.read()
    reached.unlink()


def open_gate(shop) -> None:
    (shop.folder.parent / "go").touch()


def crash_at_gate(shop, start) -> None:
    """Leaves a dead holder's lock, and a journal in which what comes before the gate is made."""
    process = start(shop, "up", "--yes")
    wait_at_gate(shop, process)
    process.kill()
    process.wait()
    open_gate(shop)


def config_maps(shop, cluster) -> dict[str, dict]:
    found = {each["metadata"]["name"]: each for each in cluster.items(shop.path("configmaps"))}
    found.pop("kube-root-ca.crt", None)
    return found


def assert_state_is_the_cluster(shop, cluster, stack: str = "dev") -> None:
    live = [*config_maps(shop, cluster).values(), *cluster.items(shop.path("deployments", group="apps/v1"))]
    state = state_of(stack)
    snapshot = state.load().checkpoint.snapshot(None)
    recorded = [each.outputs["metadata"] for each in snapshot.records if each.is_physical]
    assert sorted((each["name"], each["uid"]) for each in recorded) == sorted(
        (each["metadata"]["name"], each["metadata"]["uid"]) for each in live
    )
    assert (snapshot.pending, state.journal(), state.lock().holders()) == ((), None, [])


def files_in(*folders: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}
