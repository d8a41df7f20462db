"""Creating 1,000 ConfigMaps, and finding them unchanged, with each tool in a new process."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median

from engine.support.tools import find_tool
from tests.benchmarks.results import at_most, timed
from tests.benchmarks.world import CONFIG_MAPS, World, run, tofu_in
from tests.support.peer import Pulumi
from tests.support.projects import STACKDECK

COUNT = 1000
ROUNDS = 3

TOFU_PROGRAM = """
terraform {{
  required_providers {{
    kubernetes = {{ source = "registry.terraform.io/hashicorp/kubernetes" }}
  }}
}}
provider "kubernetes" {{ config_path = "kubeconfig" }}
resource "kubernetes_config_map_v1" "map" {{
  count = {count}
  metadata {{
    name      = "map${{count.index}}"
    namespace = "{namespace}"
  }}
  data = {{ number = tostring(count.index) }}
}}
"""

# A namespace, a way to create the objects in it, and a way to compare them that fails if they differ.
Tool = tuple[str, Callable[[], object], Callable[[], object]]


def stackdeck(world: World) -> Tool:
    shop = world.shop(CONFIG_MAPS.format(count=COUNT))
    return (
        shop.namespace,
        lambda: run([*STACKDECK, "up", "--yes", "--skip-preview"], shop.folder),
        lambda: run([*STACKDECK, "preview", "--refresh", "--expect-no-changes"], shop.folder),
    )


def kubectl(world: World) -> Tool:
    folder, namespace = world.place()
    head = {"apiVersion": "v1", "kind": "ConfigMap"}
    maps = [head | {"metadata": {"name": f"map{n}"}, "data": {"number": str(n)}} for n in range(COUNT)]
    (folder / "maps.yaml").write_text("\n---\n".join(map(json.dumps, maps)).join(["---\n", "\n"]))
    program, arguments = find_tool("kubectl"), ["--server-side", "--filename=maps.yaml"]
    return (
        namespace,
        lambda: run([program, "apply", *arguments], folder),
        lambda: run([program, "diff", *arguments], folder),
    )


def tofu(world: World) -> Tool:
    folder, namespace = world.place()
    (folder / "main.tf").write_text(TOFU_PROGRAM.format(count=COUNT, namespace=namespace))
    command = tofu_in(folder, "kubernetes")
    return namespace, lambda: command("apply", "-auto-approve"), lambda: command("plan", "-detailed-exitcode")


def pulumi(world: World) -> Tool:
    shop = world.shop(CONFIG_MAPS.format(count=COUNT))
    peer = Pulumi(shop.folder, patience=3600)
    return (
        shop.namespace,
        lambda: peer.run("up", "--yes", "--skip-preview", "--stack=dev"),
        lambda: peer.run("preview", "--refresh", "--expect-no-changes", "--stack=dev"),
    )


def against_peers(world: World) -> Iterator[str]:
    world.fresh_cluster()
    has_pulumi = shutil.which("pulumi") and shutil.which("pulumi-resource-kubernetes")
    creating, comparing = defaultdict(list), defaultdict(list)
    for turn in range(ROUNDS):
        # Pulumi takes minutes.
        for tool in stackdeck, kubectl, tofu, *([pulumi] if has_pulumi and turn == 0 else []):
            namespace, create, compare = tool(world)
            creating[tool].append(timed(create))
            comparing[tool].append(timed(compare))
            assert len(world.cluster.items(f"/api/v1/namespaces/{namespace}/configmaps")) == COUNT + 1

    def rows(work: str, times: dict, peers: dict) -> Iterator[str]:
        for tool, (name, limit) in peers.items():
            if tool in times:
                yield at_most(work, median(times[stackdeck]), f"`{name}`", median(times[tool]), limit)

    peers = {
        kubectl: ("kubectl diff --server-side", 0.3),
        tofu: ("tofu plan", 0.2),
        pulumi: ("pulumi preview", None),
    }
    yield from rows(
        "`preview --refresh`, 1,000 unchanged ConfigMaps, with their objects read", comparing, peers
    )
    peers = {kubectl: ("kubectl apply --server-side", 1.1), pulumi: ("pulumi up", None)}
    yield from rows("`up --skip-preview`, creating 1,000 ConfigMaps", creating, peers)
