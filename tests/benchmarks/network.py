"""A cluster that is far away, and one that is mostly other people's."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

from engine.kube.client import JSON, ApiResource
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.kube.transport import Transport
from tests.benchmarks.results import at_most, megabytes, row, seconds
from tests.benchmarks.saves import DEPLOYMENTS, editing
from tests.benchmarks.world import World
from tests.support.latency import far_away
from tests.support.projects import STACKDECK

ROUND_TRIP = 0.05
SAVES = 9
ROUNDS = 3
NAMESPACES = 10
OURS = 1000
FOREIGN = 20_000

_OTHERS = DEPLOYMENTS.format(count=9).replace("MARK", "plain")
_SAVE = "A save that changes one resource, with 50 ms added to each request"
# Each row's program, and the seconds between saves. The lists of a ConfigMap's readers are shared for 2 s.
EDITS = {
    f"{_SAVE}: a Deployment": (DEPLOYMENTS.format(count=10), 0.3),
    "… a ConfigMap, changed in place": (
        _OTHERS + 'k8s.core.v1.ConfigMap("edited", metadata={"name": "edited"}, data={"mode": "MARK"})',
        2.1,
    ),
    "… a ConfigMap, replaced": (_OTHERS + 'k8s.core.v1.ConfigMap("edited", data={"mode": "MARK"})', 0.3),
}

_LABELS = {"app": "web"}
_POD = {"containers": [{"name": "app", "image": "nginx:1.27"}]}
# Each kind's API version, plural and fields. None of them makes a controller create other objects.
KINDS = {
    "ConfigMap": ("v1", "configmaps", {"data": {"mode": "plain"}}),
    "Secret": ("v1", "secrets", {"stringData": {"password": "swordfish"}}),
    "ServiceAccount": ("v1", "serviceaccounts", {"automountServiceAccountToken": False}),
    "Service": ("v1", "services", {"spec": {"type": "ExternalName", "externalName": "db.example.com"}}),
    "Deployment": (
        "apps/v1",
        "deployments",
        {
            "spec": {
                "paused": True,
                "replicas": 0,
                "selector": {"matchLabels": _LABELS},
                "template": {"metadata": {"labels": _LABELS}, "spec": _POD},
            }
        },
    ),
    "CronJob": (
        "batch/v1",
        "cronjobs",
        {
            "spec": {
                "schedule": "0 0 * * *",
                "suspend": True,
                "jobTemplate": {"spec": {"template": {"spec": _POD | {"restartPolicy": "Never"}}}},
            }
        },
    ),
    "Role": (
        "rbac.authorization.k8s.io/v1",
        "roles",
        {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]},
    ),
    "RoleBinding": (
        "rbac.authorization.k8s.io/v1",
        "rolebindings",
        {"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}},
    ),
    "NetworkPolicy": (
        "networking.k8s.io/v1",
        "networkpolicies",
        {"spec": {"podSelector": {"matchLabels": _LABELS}}},
    ),
    "Lease": ("coordination.k8s.io/v1", "leases", {"spec": {"leaseDurationSeconds": 15}}),
}

# The peak of a process includes that of its parent at the fork, so a small process starts the command.
_MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def distant_save(world: World) -> Iterator[str]:
    world.fresh_cluster()
    for work, (program, pause) in EDITS.items():
        shop = world.shop(program)
        shop.run("up", "--yes", "--skip-preview")
        kubeconfig, times = Path(os.environ["KUBECONFIG"]), {0: [], ROUND_TRIP: []}
        with far_away(kubeconfig, kubeconfig, ROUND_TRIP) as proxy, editing(shop) as (screen, save):
            save("warm")
            for turn in range(2 * SAVES):
                proxy.round_trip = ROUND_TRIP * (turn % 2)
                screen.rest(pause if turn else 2)
                times[proxy.round_trip].append(save(f"turn{turn}x"))
        near, far = map(median, times.values())
        more = (far - near) / ROUND_TRIP
        yield row(
            work,
            seconds(far),
            f"on loopback: {seconds(near)}",
            f"{more:.1f} round trips more",
            "≤ 2",
            more <= 2,
        )


def spread_preview(world: World) -> Iterator[str]:
    world.fresh_cluster()
    namespaces = [world.cluster.namespace() for _ in range(NAMESPACES)]
    shop = world.shop(spread_program(namespaces))
    shop.run("up", "--yes", "--skip-preview")
    direct, distant = Path(os.environ["KUBECONFIG"]), shop.folder.parent / "distant"
    with far_away(direct, distant, ROUND_TRIP):
        turns = [[preview(shop.folder, each) for each in (direct, distant)] for _ in range(ROUNDS)]
    (near, memory), (far, _) = (medians(each) for each in zip(*turns, strict=True))
    work = "`preview` in a new process, 1,000 objects of 10 kinds in 10 namespaces"
    yield at_most(f"{work}, with 50 ms added to each request", far, "on loopback", near, 1.5)

    create_foreign(direct, namespaces + [world.cluster.namespace() for _ in range(NAMESPACES)])
    crowded, crowded_memory = medians([preview(shop.folder, direct) for _ in range(ROUNDS)])
    work = "The same on loopback, in a cluster with 20,000 objects that aren't ours"
    yield at_most(f"{work}: time", crowded, "without them", near, 2)
    yield at_most("… peak memory", crowded_memory, "without them", memory, 2, megabytes)
    world.fresh_cluster()


def spread_program(namespaces: list[str]) -> str:
    lines = [f"for namespace in {namespaces}:", f"  for n in range({OURS // NAMESPACES // len(KINDS)}):"]
    lines.append('    metadata = {"namespace": namespace, "name": f"item{n}"}')
    for kind, (version, _, fields) in KINDS.items():
        module = version.partition("/")[0].partition(".")[0] if "/" in version else "core"
        arguments = {_snake_case(name): value for name, value in fields.items()}
        lines.append(f'    k8s.{module}.v1.{kind}(f"{{namespace}}-{{n}}", metadata=metadata, **{arguments})')
    return "\n".join(lines)


def _snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)


def create_foreign(kubeconfig: Path, namespaces: list[str]) -> None:
    """The same number of each kind in each namespace. By name, they come before, between and after ours."""
    access = load_access(KubeSettings(kubeconfig.parent, kubeconfig=str(kubeconfig)))

    def fill(namespace: str) -> None:
        for n in range(FOREIGN // len(namespaces) // len(KINDS)):
            name = f"{('a', 'item', 'z')[n % 3]}{n}-other"
            for version, plural, fields in KINDS.values():
                path = ApiResource(version, plural, namespaced=True).path(namespace)
                body = json.dumps({"metadata": {"name": name}, **fields})
                answer = transport.send("POST", path, {"Content-Type": JSON}, body=body, timeout=60)
                assert answer.status == 201, answer.data

    with closing(Transport(access)) as transport, ThreadPoolExecutor(10) as threads:
        list(threads.map(fill, namespaces))


def preview(folder: Path, kubeconfig: Path) -> tuple[float, float]:
    """Gives the seconds, and the peak memory of its largest process."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *STACKDECK, "preview", "--expect-no-changes"],
        cwd=folder,
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "state only" not in done.stderr, done.stderr[-3000:]
    took, peak = map(float, done.stdout.split())
    return took, peak


def medians(runs) -> list[float]:
    return [median(each) for each in zip(*runs, strict=True)]
